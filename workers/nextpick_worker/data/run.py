"""One attempt at one job: what its handler is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from nextpick_engine.monitor import Monitor
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.store import workers
from nextpick_server.store.jobs import JobRecord, pinned_pool
from nextpick_server.store.pools import PoolRecord
from nextpick_worker.data.cache import Cache
from nextpick_worker.data.reader import PoolReader

# Where in the whole run each phase lies, roughly. Any other phase fills the middle.
_STRETCHES = {
    "load": (0.0, 0.1),
    "train": (0.1, 0.2),
    "mala": (0.2, 0.4),
    "kde": (0.4, 0.8),
    "diversity": (0.8, 0.85),
    "save": (0.95, 0.99),
}


class JobMonitor(Monitor):
    def __init__(self, between_blocks: Callable[[], None]) -> None:
        super().__init__()
        self.progress = 0.0
        self._between_blocks = between_blocks

    def tick(self, fraction: float | None = None) -> None:
        super().tick(fraction)
        self._between_blocks()
        if fraction is not None:
            start, end = _STRETCHES.get(self.current or "", (0.1, 0.95))
            self.progress = max(self.progress, start + (end - start) * min(fraction, 1))

    def timings(self) -> dict[str, float]:
        """Up to this moment, in the middle of a phase too. Another thread may ask."""
        seconds, current, since = dict(self.seconds), self.current, self._since
        if current is not None:
            seconds[current] = seconds.get(current, 0.0) + self._clock() - since
        return {phase: round(time, 6) for phase, time in seconds.items()}


@dataclass
class Run:
    job: JobRecord
    db: Database
    cache: Cache
    settings: Settings
    device: str
    monitor: JobMonitor
    embedder_device: str = "cpu"
    warnings: list[str] = field(default_factory=list)
    worker: str = ""
    run_own_part: Callable[[], bool] = lambda: False
    """Runs one of this job's parts here, unless none is free."""
    passes: list[dict[str, int]] = field(default_factory=list)
    """For each pass that was split, how many rows each worker took."""

    @cached_property
    def workers(self) -> dict[str, str]:
        """The device of each worker that serves the job's queue, this one among them."""
        with self.db.read() as conn:
            serving = {one.id: one.device for one in workers.live(conn) if self.job.queue in one.queues}
        return serving | {self.worker: self.device}

    @cached_property
    def peers(self) -> list[str]:
        """Those that share a pass with this one. A GPU would only wait for a CPU's share."""
        on_gpu = workers.is_gpu(self.device)
        return sorted(name for name, device in self.workers.items() if workers.is_gpu(device) == on_gpu)

    @cached_property
    def pool(self) -> PoolRecord:
        """The pool as it was when the job was made."""
        return pinned_pool(self.job.inputs)

    @cached_property
    def reader(self) -> PoolReader:
        return PoolReader(self.pool, self.db, self.cache, self.monitor)
