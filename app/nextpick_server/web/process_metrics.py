"""The metrics that an API process keeps in memory. All others come from the database."""

import threading
from collections import Counter
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Histogram

from nextpick.schemas.models import Prediction
from nextpick_server.store.pools import PoolRecord

PROCESS_METRICS = CollectorRegistry()
HTTP_SECONDS = Histogram(
    "nextpick_http_request_seconds",
    "Time to answer a request.",
    ("method", "route", "status"),
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30),
    registry=PROCESS_METRICS,
)


class PredictionCounts:
    """Counted here, so that a prediction writes nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_pool: dict[int, Counter[str | None]] = {}

    def add(self, pool: PoolRecord, predictions: Iterable[Prediction]) -> None:
        """An abstention counts under None, and an answer that names no class under the empty name."""
        counts: Counter[str | None] = Counter()
        for one in predictions:
            counts.update([None] if one.label is None else set(pool.task.classes_of(one.label)) or [""])
        with self._lock:
            self._by_pool.setdefault(pool.id, Counter()).update(counts)

    def by_pool(self) -> dict[int, Counter[str | None]]:
        with self._lock:
            return {pool_id: counts.copy() for pool_id, counts in self._by_pool.items()}
