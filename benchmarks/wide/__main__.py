"""Prints the table of docs/performance.md. It needs Chromium, and downloads the default embedders.

python -m benchmarks.wide
python -m benchmarks.wide --only 'rare' --sizes 1000000 --postgres --clock cpu
"""

import argparse
import gc
import re
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from benchmarks.scale.rig import Rig
from benchmarks.wide.bench import Bench, Work
from benchmarks.wide.cases import CASES, Case

_WARM_UP_SIZE = 300
_LEAST_SECONDS, _MOST_RUNS = 0.15, 20
_METER = ThreadPoolExecutor(1)
Clock = Callable[[], float]


def cpu_seconds() -> float:
    """Of this process and all below it, those that have ended included."""

    def of_children() -> float:
        total = sum(psutil.Process().cpu_times()[2:4])
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                total += sum(child.cpu_times()[:4])
        return total

    # In a thread of its own, so that the milliseconds of the search can be left out.
    children, searching = _METER.submit(lambda: (of_children(), time.thread_time())).result()
    return time.process_time() - searching + children


def seconds(work: Work, clock: Clock, *, once: bool) -> float:
    """The mean, if the work is short enough to be repeated."""
    start, deadline, runs = clock(), time.perf_counter() + _LEAST_SECONDS, 0
    while not runs or (not once and runs < _MOST_RUNS and time.perf_counter() < deadline):
        work()
        runs += 1
    return (clock() - start) / runs


def cell(case: Case, bench: Bench, clock: Clock, peers: dict[object, float]) -> str:
    work = case.ours(bench)
    bench.await_jobs()
    ours = seconds(work, clock, once=case.once)
    bench.await_jobs()
    if case.peer not in peers:
        peers[case.peer] = seconds(case.peer[1](bench), clock, once=case.once)
    return f"{rounded(1000 * ours)} ({rounded(ours / peers[case.peer])}×)"


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression for a row's feature or way")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="cpu suits a busy machine")
    parser.add_argument("--postgres", action="store_true")
    given = parser.parse_args()
    clock = cpu_seconds if given.clock == "cpu" else time.perf_counter
    cases = [case for case in CASES if re.search(given.only, f"{case.feature} {case.way}")]
    rows = {case: [case.feature, case.way, case.peer[0]] for case in cases}
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        rig = Rig(stack, "postgres" if given.postgres else "embedded", threads=1)
        service = stack.enter_context(rig.service())
        with ExitStack() as own:
            bench = Bench(_WARM_UP_SIZE, own, service)
            for case in cases:
                if case.way in ("HTTP", "client"):
                    case.ours(bench)()
                    case.peer[1](bench)()
        # A collection would otherwise go through the peers' libraries in the middle of a timing.
        gc.freeze()
        for size in given.sizes:
            with ExitStack() as own:
                bench, peers = Bench(size, own, service), {}
                for case in cases:
                    rows[case].append(cell(case, bench, clock, peers))
                    print(f"{size:,}: {case.feature}, {case.way}: {rows[case][-1]}", file=sys.stderr)
    head = ["Work", "Way", "Beside", *(f"{size:,} items, ms" for size in given.sizes)]
    for row in (head, ["---"] * len(head), *rows.values()):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
