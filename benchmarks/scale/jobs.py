"""Jobs on a warm worker, from POST /jobs to the results."""

from statistics import median

import numpy as np

from benchmarks.scale.rig import (
    DIMENSION,
    GB,
    Rig,
    embeddings,
    item_id,
    label_first,
    peak_gb,
    timed,
    true_labels,
    with_own_peak,
    worker_pid,
)
from tests.support.api import ApiPool, npz, ok
from tests.support.deployment import Deployment

LABELLED = 1000
BUDGET = 256 * 2**20


def _round(pool: ApiPool, **request: object) -> tuple[float, dict, list[str]]:
    def ask() -> tuple[dict, list[str]]:
        job = pool.run_job(**request)
        return job, [result["id"] for result in pool.results(job)]

    seconds, (job, picks) = timed(ask)
    return seconds, job, picks


def first_picks(pool: ApiPool) -> tuple[float, list[str]]:
    label_first(pool, 0, LABELLED)
    seconds, _, picks = _round(pool, seed=0)
    return seconds, picks


def warm_auto(service: Deployment, pool: ApiPool, size: int, picks: list[str]) -> float:
    times, beyond, fetched = [], [], 0
    for seed in range(1, 4):
        pool.label(true_labels(picks))
        seconds, job, picks = _round(pool, seed=seed)
        phases = job["timings"]["phases"]
        times.append(seconds)
        beyond.append(seconds - phases["select"])
        fetched += job["diagnostics"]["chunks_fetched"]
    ids = np.array([item_id(row) for row in range(size, size + 1000)])
    ok(pool.post("/snapshots", **npz(ids=ids, embeddings=embeddings(size, size + 1000))))
    grown, job, _ = _round(pool)
    print(
        f"auto {size:,}: {median(times):.2f} s after new labels, of which {median(beyond):.2f} s is not "
        f"selection ({fetched} chunks fetched; {phases}); {grown:.2f} s after 1,000 new items "
        f"({job['diagnostics']['chunks_fetched']} fetched); "
        f"worker peak {peak_gb(worker_pid(service)):.2f} GB, embeddings {size * DIMENSION * 4 / GB:.2f} GB"
    )
    return median(times)


def streamed(rig: Rig, size: int, expected: list[str]) -> None:
    with rig.service(worker_memory_bytes=BUDGET) as service, service.client() as http:
        pool = ApiPool(http)
        rig.upload(pool, size)
        peak, (_, picks) = with_own_peak(worker_pid(service), lambda: first_picks(pool))
        seconds = _round(pool)[0]
        print(
            f"auto {size:,} with a budget of {BUDGET / GB:.2f} GB: {seconds:.2f} s warm, worker peak "
            f"{peak:.2f} GB without mapped files, same picks: {picks == expected}"
        )


def whole_catalog(service: Deployment, pools: dict[int, ApiPool]) -> None:
    for strategy in ok(next(iter(pools.values())).http.get("/strategies"))["data"]:
        if "classification" in strategy["tasks"] and "scores" not in strategy["needs"]:
            runs = {size: _round(pool, strategy=strategy["name"]) for size, pool in pools.items()}
            times = ", ".join(f"{run[0]:.1f} s at {size:,}" for size, run in runs.items())
            print(f"{strategy['name']}: {times}; {runs[max(runs)][1]['warnings']}")
    print(f"worker peak {peak_gb(worker_pid(service)):.2f} GB")
