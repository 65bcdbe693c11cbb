"""One `dw-mala` job on one worker and on two, each with one thread and nothing cached. Linux only.

python -m benchmarks.workers [--items N] [--density auto]
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.scale.rig import DIMENSION, Rig, await_workers, label_first, peak_gb, timed
from tests.support.api import ApiPool


def cached_bytes(pid: int) -> int:
    """A worker's copies have no name, and are found through its descriptors."""
    links = [link for link in Path(f"/proc/{pid}/fd").iterdir() if link.resolve().name.endswith("(deleted)")]
    return sum({link.stat().st_ino: link.stat().st_size for link in links}.values())


def cpu_seconds(pids: list[int]) -> np.ndarray:
    """Of each process, of the rest of the machine, and idle."""
    own, machine = [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids], psutil.cpu_times()
    idle = machine.idle + machine.iowait
    return np.array([*own, sum(machine) - idle - sum(own), idle])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=300_000)
    parser.add_argument("--density", nargs="+", default=["exact"], choices=["exact", "auto"])
    arguments = parser.parse_args()
    with ExitStack() as stack:
        rig = Rig(stack, "postgres", threads=1)
        service = stack.enter_context(rig.service(workers=0))
        queues = {
            name: [service.start_worker("--queue", name) for _ in range(n)]
            for name, n in (("one", 1), ("two", 2))
        }
        pool = ApiPool(stack.enter_context(service.client()))
        rig.upload(pool, arguments.items)
        label_first(pool, 0, 1000)
        await_workers(service, 3)
        for density in arguments.density:
            seconds, picks = {}, {}
            for queue, supervisors in queues.items():
                request = {"strategy": "dw-mala", "params": {"density": density}, "seed": 0, "queue": queue}
                pids = [service.worker_pids(supervisor)[-1] for supervisor in supervisors]
                before = cpu_seconds(pids)
                seconds[queue], job = timed(lambda request=request: pool.run_job(batch_size=100, **request))
                *own, rest, idle = (cpu_seconds(pids) - before).round(1).tolist()
                picks[queue] = [result["id"] for result in pool.results(job)]
                shares = [round(cached_bytes(pid) / (arguments.items * DIMENSION * 4), 2) for pid in pids]
                print(
                    f"{density}, {queue}: {seconds[queue]:.1f} s; shares of the pool held {shares}; "
                    f"peak GB {[round(peak_gb(pid), 2) for pid in pids]}; CPU seconds {own}, "
                    f"{rest} for all else and {idle} idle; {job['timings']['phases']}"
                )
            same = sum(a == b for a, b in zip(*picks.values(), strict=True))
            print(
                f"{density}: {seconds['one'] / seconds['two']:.2f} times as fast; {same} of 100 picks equal"
            )


if __name__ == "__main__":
    main()
