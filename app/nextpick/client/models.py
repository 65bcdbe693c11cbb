"""The service's answers. A newer service may add fields and values, so none is refused."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Page(Answer, Generic[T]):
    data: list[T]
    next_cursor: str | None = None


class Counts(Answer):
    items: int
    labelled: int
    leased: int
    remaining: int


class LiveRanking(Answer):
    job: str
    strategy: str
    round: int
    published_at: datetime
    depth: int
    stale: bool


class EmbeddingSpace(Answer):
    name: str | None
    dimension: int


class Embedding(Answer):
    """How far the service's own embedder has come."""

    state: str
    model: str | None
    total: int
    done: int
    skipped: int
    error: str | None


class NotEmbedded(Answer):
    id: str
    cause: str


class Notice(Answer):
    """Something that keeps a pool from working as it should."""

    code: str
    message: str
    job: str | None = None


class Pool(Answer):
    name: str
    task: str
    classes: list[str]
    strategy: str
    params: dict[str, Any]
    batch_size: int
    auto_select: bool
    lease_seconds: float
    max_skips: int
    labels_per_item: int
    open_classes: bool
    class_descriptions: dict[str, str] = {}
    probability_source: str
    stale_share: float
    filter: dict[str, Any] | None
    queue: str
    holdout_share: float
    control_share: float
    seed: int
    version: int
    counts: Counts
    embedding_space: EmbeddingSpace | None
    goal: dict[str, Any] | None = None
    embedder: str | None = None
    pretrained_model: str | None = None
    box_unit: str | None = None
    embedding: Embedding | None = None
    ranking: LiveRanking | None
    notices: list[Notice] = []
    created_at: datetime


class ColumnUse(Answer):
    name: str
    use: str
    reason: str | None = None


class Snapshot(Answer):
    version: int
    items: int
    added: int
    updated: int
    removed: int
    erased: int
    labels_applied: int
    labels_ignored: int
    warnings: list[str]
    columns: list[ColumnUse] = []


class Upload(Answer):
    id: str


class Item(Answer):
    id: str
    in_pool: bool
    data: dict[str, Any] | None
    metadata: dict[str, Any] | None
    label: Any
    retired: bool


class Erasure(Answer):
    erased: int


class LabelsAccepted(Answer):
    recorded: int
    unchanged: int
    labelled: int
    overruled: list[str] | None = None


class SuggestionsAccepted(Answer):
    recorded: int
    unchanged: int


class Suggestion(Answer):
    label: Any
    source: str
    confidence: float | None = None


class Renames(Answer):
    class_epoch: int
    classes: list[str]
    renamed: dict[str, str]


class Origin(Answer):
    arm: str
    job: str
    strategy: str
    round: int
    rank: int


class Label(Answer):
    id: str
    label: Any
    annotators: list[str]
    votes: int
    labelled_at: datetime
    origin: Origin | None


class LabelEvent(Answer):
    sequence: int
    id: str
    label: Any
    annotator: str | None
    key_name: str | None
    source: str
    created_at: datetime
    current: bool


class JobTimings(Answer):
    queued_seconds: float | None
    run_seconds: float | None
    phases: dict[str, float]


class Job(Answer):
    id: str
    pool: str
    kind: str
    trigger: str
    state: str
    progress: float
    phase: str | None
    strategy: str | None
    params: dict[str, Any]
    batch_size: int | None
    seed: int
    filter: dict[str, Any] | None
    queue: str
    version: int
    label_version: int
    attempt: int
    worker: str | None
    result_count: int
    warnings: list[str]
    diagnostics: dict[str, Any]
    error: str | None
    timings: JobTimings
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Region(Answer):
    x: float
    y: float
    width: float
    height: float


class Result(Answer):
    id: str
    rank: int
    score: float
    explanation: dict[str, Any]
    regions: list[Region] | None = None
    prediction: str | None = None
    proposal: list[dict[str, Any]] | list[str] | None = None
    predicted_by: str | None = None
    holdout: bool = False


class QueryItem(Answer):
    id: str
    data: dict[str, Any] | None
    metadata: dict[str, Any] | None
    lease_expires_at: datetime | None
    job: str | None
    rank: int | None
    score: float | None
    explanation: dict[str, Any]
    regions: list[Region] | None = None
    prediction: str | None = None
    proposal: list[dict[str, Any]] | list[str] | None = None
    predicted_by: str | None = None
    holdout: bool = False
    """Its label measures accuracy, so no model may be trained on it."""
    suggestion: Suggestion | None = None


class NextItems(Answer):
    data: list[QueryItem]
    reason: str | None = None
    retry_after_seconds: float | None = None
    notices: list[Notice] = []
    goal_reached: bool = False


class Skipped(Answer):
    skipped: list[str]
    retired: list[str]


class Unskipped(Answer):
    unskipped: list[str]
    held: list[str]


class SkipsCleared(Answer):
    cleared: int
    brought_back: int


class Released(Answer):
    released: list[str]


class Renewed(Answer):
    renewed: list[str]
    lost: list[str]
    lease_expires_at: datetime


class Model(Answer):
    version: int
    task: str
    classes: list[str]
    labels: int
    accuracy: float | None
    suggestions: int = 0
    accuracy_interval: list[float] | None
    root_mean_squared_error: float | None
    measured_by: str | None
    method: str
    dimension: int
    embedder: dict[str, Any] | None
    columns: list[str] | None = None
    embedding_space: str | None
    stale: bool
    created_at: datetime


class Prediction(Answer):
    id: str
    label: Any
    confidence: float | None


class Predictions(Answer):
    model: int
    data: list[Prediction]


class Strategy(Answer):
    name: str
    summary: str
    source: str
    needs: list[str]
    tasks: list[str]
    params: dict[str, Any]


class Timing(Answer):
    strategy: str
    phase: str
    period_start: datetime | None
    count: int
    p50_seconds: float
    p95_seconds: float
    max_seconds: float


class Worker(Answer):
    id: str
    device: str
    queues: list[str]
    busy: bool
    started_at: datetime
    seen_at: datetime


class Webhook(Answer):
    origin: str
    states: list[str]
    kinds: list[str]
    pending: int
    delivered: int
    abandoned: int
    last_error: str | None


class Key(Answer):
    name: str | None
    scopes: list[str]
    pools: list[str] | None
    id: str | None = None
    annotator: str | None = None


class StoredKey(Answer):
    id: str
    name: str
    scopes: list[str]
    pools: list[str] | None
    annotator: str | None
    created_at: datetime
    revoked_at: datetime | None


class NewKey(StoredKey):
    secret: str


class Health(Answer):
    status: str


class Readiness(Health):
    queue: str
    workers: int
