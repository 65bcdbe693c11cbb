"""What goals cost through the embedded service, beside an older checkout of it.

    python -m benchmarks.goal_steps find DATA/screening-nudging.csv.gz --against OLD
    python -m benchmarks.goal_steps step DATA/banking77.npz --against OLD
    python -m benchmarks.goal_steps plain DATA/banking77.npz --against OLD
    python -m benchmarks.goal_steps crowd DATA/banking77.npz

CPU seconds are those of the API and its worker together, once both have started.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.finding import abstracts, loss, start
from benchmarks.papers.output import print_table

POOL = "/pools/p"
GOALS = {"model": {"kind": "model", "accuracy": 0.99}, "finish": {"kind": "finish"}}
Figures = dict[str, float]


@dataclass
class Service:
    """Speaks plain HTTP, since a client of one release need not understand another."""

    http: httpx.Client
    process: psutil.Process

    def cpu(self) -> float:
        return sum(sum(one.cpu_times()[:4]) for one in [self.process, *self.process.children(True)])

    def call(self, method: str, path: str, **sent: Any) -> Any:
        answer = self.http.request(method, path, **sent).raise_for_status()
        return answer.content and answer.json()

    def poll(self, **query: Any) -> Any:
        return self.call("GET", "/queries/next", params={"pool": "p"} | query)

    def answer(self, items: list[Any], truth: np.ndarray, annotator: str) -> None:
        labels = [{"id": x["id"], "label": str(truth[int(x["id"])]), "annotator": annotator} for x in items]
        self.call("POST", f"{POOL}/labels", json={"labels": labels})

    @contextmanager
    def pool(self, options: argparse.Namespace, **settings: Any) -> Iterator[np.ndarray]:
        """Of the vectors in an NPZ file. Gives their true labels."""
        with np.load(options.data) as data:
            kept = np.random.default_rng(0).permutation(len(data["labels"]))[: options.items]
            vectors, truth = data["embeddings"][kept].astype(np.float32), data["labels"][kept]
        settings["batch_size"] = options.batch
        self.call("PUT", POOL, json={"classes": list(map(str, np.unique(truth))), "seed": 0} | settings)
        for rows in np.array_split(np.arange(len(truth)), 1 + vectors.size // 400_000):
            items = [{"id": row, "embedding": vectors[row].tolist()} for row in rows.tolist()]
            self.call("POST", f"{POOL}/snapshots", json={"items": items})
        yield truth
        self.call("DELETE", POOL)


@contextmanager
def serving(checkout: Path) -> Iterator[Service]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = os.pathsep.join(str(checkout.resolve() / part) for part in ("app", "workers", "migrations"))
    env = {name: value for name, value in os.environ.items() if not name.startswith("NEXTPICK_")}
    env |= {"PYTHONPATH": paths, "NEXTPICK_LOG_LEVEL": "error"}
    command = [sys.executable, "-m", "nextpick", "serve", "--device", "cpu", "--port", str(port)]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
    ):
        service = Service(http, psutil.Process(process.pid))
        try:
            while process.poll() is None:
                time.sleep(0.5)
                with suppress(httpx.ConnectError):
                    if service.call("GET", "/workers")["data"]:
                        break
            yield service
        finally:
            process.terminate()


def find(service: Service, options: argparse.Namespace) -> Figures:
    """One reader takes an item at a time and answers at once, from one example of each class."""
    texts, wanted = abstracts(options.data)
    truth, order, began = wanted.astype(int), start(wanted, 0), service.cpu()
    goal = {"kind": "find", "class": "1"}
    service.call("PUT", POOL, json={"classes": ["0", "1"], "seed": 0, "goal": goal})
    items = [{"id": row, "data": {"text": text}} for row, text in enumerate(texts)]
    service.call("POST", f"{POOL}/snapshots", json={"items": items})
    service.answer([{"id": row} for row in order], truth, "reader")
    while not (served := service.poll(annotator="reader", wait=30))["goal_reached"]:
        if served["data"]:
            service.answer(served["data"], truth, "reader")
            order.append(int(served["data"][0]["id"]))
        elif served["reason"] != "computing":
            time.sleep(served["retry_after_seconds"])
    read = list(dict.fromkeys(order))
    # What the search left counts as read in a random order.
    hits = wanted[np.append(read, np.random.default_rng(0).permutation(np.delete(range(len(truth)), read)))]
    return {
        "CPU seconds": service.cpu() - began,
        "Answers": len(order),
        "Recall": wanted[read].sum() / wanted.sum(),
        "Loss": loss(hits, len(truth)),
    }


def step(service: Service, options: argparse.Namespace) -> Figures:
    """The mean of a goal's first steps, each after three annotators have answered the whole queue."""
    figures = {}
    for name in options.goals:
        with service.pool(options, goal=GOALS[name], auto_select=False) as truth:
            spent = []
            for _ in range(options.steps + 1):
                began, job = service.cpu(), service.call("POST", "/jobs", json={"pool": "p"})
                while job["state"] in ("queued", "running"):
                    job = service.call("GET", f"/jobs/{job['id']}", params={"wait": 30})
                assert job["state"] == "succeeded", job["error"]
                spent.append(service.cpu() - began)
                for annotator in "abc":
                    if items := service.poll(annotator=annotator, limit=-(-options.batch // 3))["data"]:
                        service.answer(items, truth, annotator)
            # The first step has no labels, and loads the pool.
            figures |= {
                f"`{name}`, CPU seconds a step": np.mean(spent[1:]),
                f"`{name}`, most": max(spent[1:]),
            }
    return figures


def plain(service: Service, options: argparse.Namespace) -> Figures:
    """Without a goal, from a batch of labels to the next ranking."""
    with service.pool(options, holdout_share=0.1) as truth:
        clocks = []
        for _ in range(options.steps + 2):
            while not (items := service.poll(limit=options.batch, wait=30)["data"]):
                pass
            clocks.append([time.perf_counter(), service.cpu()])
            service.answer(items, truth, "a")
    waited, spent = np.diff(clocks[1:], axis=0).mean(0)
    return {"Seconds to the next ranking": waited, "CPU seconds": spent}


def crowd(service: Service, options: argparse.Namespace) -> Figures:
    """Ten annotators take 3 s for an item. One who gets none asks again after a second."""

    def annotate(name: str, truth: np.ndarray, until: float) -> Counter[bool]:
        polls: Counter[bool] = Counter()
        time.sleep(0.3 * int(name))
        while time.monotonic() < until and (served := service.poll(annotator=name))["reason"] != "exhausted":
            polls[not served["data"]] += 1
            time.sleep(3 if served["data"] else 1)
            if served["data"]:
                service.answer(served["data"], truth, name)
        return polls

    figures = {}
    for name in options.goals:
        with service.pool(options, goal=GOALS[name], auto_select=False) as truth:
            service.call("PATCH", POOL, json={"auto_select": True})
            while not service.poll(wait=30)["data"]:
                pass
            until = time.monotonic() + options.seconds
            with ThreadPoolExecutor(10) as threads:
                team = [threads.submit(annotate, str(number), truth, until) for number in range(10)]
            polls = sum((one.result() for one in team), Counter[bool]())
            figures |= {
                f"`{name}`, polls": polls.total(),
                f"`{name}`, % empty": 100 * polls[True] / polls.total(),
            }
    return figures


PARTS = {part.__name__: part for part in (find, step, plain, crowd)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("data", type=Path, help="abstracts for find, else an NPZ of embeddings and labels")
    parser.add_argument("--against", type=Path, help="another checkout of this repository")
    parser.add_argument("--goals", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--items", type=int, help="take a random sample of the NPZ file")
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=120, help="how long the crowd works on each goal")
    options, found = parser.parse_args(), []
    for checkout in filter(None, [Path(__file__).parents[1], options.against]):
        with serving(checkout) as service:
            found.append(PARTS[options.part](service, options))
    rows = []
    for name in found[0]:
        values = [figures[name] for figures in found]
        ratios = [value / values[0] if values[0] else np.nan for value in values[1:]]
        rows.append([name, *(f"{value:.4g}" for value in values + ratios)])
    print_table([options.data.name, "Ours", "The other", "Ratio"][: len(rows[0])], rows)


if __name__ == "__main__":
    main()
