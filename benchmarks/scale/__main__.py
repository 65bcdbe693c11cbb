"""python -m benchmarks.scale embedded|postgres [--size N] [--parts ...]"""

import argparse
import sys
from contextlib import ExitStack

from benchmarks.scale import ageing, crowds, growth, jobs, memory, polling, upload
from benchmarks.scale.rig import Rig, label_first
from tests.support.api import ApiPool

BIG_POOLS = ("upload", "auto", "catalog", "polling", "streamed")
OTHERS = {
    "flat-out": crowds.flat_out,
    "paced": crowds.paced,
    "idle": crowds.idle,
    "memory": memory.measure,
    "growth": growth.measure,
}
PARTS = (*BIG_POOLS, *OTHERS, "json", "ageing")


def big_pools(rig: Rig, size: int, parts: list[str]) -> None:
    with rig.service() as service, service.client() as http:
        big = ApiPool(http)
        sized = {size // 10: ApiPool(http), size: big}
        picks, seconds = [], []
        for count, pool in sized.items():
            if "upload" in parts:
                upload.measure(rig, service, pool, count)
            else:
                rig.upload(pool, count)
        for count, pool in sized.items() if {"auto", "catalog", "streamed"} & {*parts} else ():
            cold, picks = jobs.first_picks(pool)
            print(f"auto {count:,}: {cold:.1f} s on a worker that has to load the pool")
            seconds.append(jobs.warm_auto(service, pool, count, picks))
        if seconds:
            print(f"auto: {seconds[1] / seconds[0]:.2f} times slower on ten times the items")
        if "catalog" in parts:
            jobs.whole_catalog(service, sized)
        if "polling" in parts:
            small = ApiPool(http)
            rig.upload(small, 10_000)
            label_first(big, jobs.LABELLED, size // 10)
            for pool in (small, big):
                pool.run_job(strategy="random", batch_size=500)
            polling.latencies({"10,000 items": small, f"{size:,} items, {size // 10:,} labels": big})
    if "streamed" in parts:
        jobs.streamed(rig, size, picks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setup", choices=("embedded", "postgres"))
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as stack:
        rig = Rig(stack, args.setup, args.threads)
        if set(args.parts) & set(BIG_POOLS):
            big_pools(rig, args.size, args.parts)
        for name, measure in OTHERS.items():
            if name in args.parts:
                measure(rig)
        if "json" in args.parts:
            with rig.service() as service:
                upload.heaviest_json(service)
        if "ageing" in args.parts:
            ageing.measure(rig, args.rounds)


if __name__ == "__main__":
    main()
