"""What an annotator waits for: the next item, and a label's acknowledgement."""

from statistics import median

from benchmarks.scale.rig import timed, true_labels
from tests.support.api import ApiPool


def latencies(pools: dict[str, ApiPool]) -> None:
    """The pools take turns, so that both meet the same noise."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in pools}
    for _ in range(300):
        for name, pool in pools.items():
            asking, items = timed(lambda pool=pool: pool.take("alone"))
            posting, _ = timed(lambda pool=pool, items=items: pool.label(true_labels(items), "alone"))
            times[name].append((asking, posting))
    for name, pairs in times.items():
        asking, posting = (median(column) * 1000 for column in zip(*pairs, strict=True))
        print(f"{name}: /queries/next {asking:.1f} ms, a label {posting:.1f} ms")
