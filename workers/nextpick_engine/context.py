"""Everything that a strategy reads. Nothing is computed before it is asked for."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import Batch
from nextpick_engine.catalog.base import Params, SpaceName
from nextpick_engine.constraints import Balance, Budget, Constraint, Spacing
from nextpick_engine.errors import MissingInput, SelectionError
from nextpick_engine.models.head import Head, train_head
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.space import Space, survey
from nextpick_engine.numerics.storage import Reader, array_reader, memoised, resident_reader
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.tasks.base import Measure, Predictions
from nextpick_engine.tasks.registry import PREDICTORS, pooled_embeddings

COMPONENTS_WITHOUT_CLASSES = 10


class Context:
    def __init__(
        self,
        pool: Pool,
        params: Params,
        batch_size: int,
        seed: int,
        device: torch.device,
        monitor: Monitor,
        memory_bytes: int | None,
    ) -> None:
        self.pool = pool
        self.params = params
        self.device = device
        self.monitor = monitor
        self.candidates = pool.candidates
        """Rows that may still be picked. Fewer than the pool's when a strategy runs again."""
        self.rng = np.random.default_rng(seed % 2**64)
        """Draws the same on every device."""
        self.generator = torch.Generator(device).manual_seed(seed % 2**64)
        self.warnings: list[str] = []
        self.diagnostics: dict[str, Any] = {"probabilities": "none"}
        self.row_count = 1 + max(int(r[-1]) for r in (pool.candidates, pool.labelled, pool.pending) if len(r))
        self._seed = seed % 2**64
        self._memory_bytes = memory_bytes
        self._spaces: dict[SpaceName, Space] = {}
        self.batch = Batch(min(batch_size, len(pool.candidates)), self._constraints(), device, monitor)

    @property
    def covered(self) -> Rows:
        """Rows that need no further label nearby: labelled, pending, or picked so far."""
        return np.concatenate([self.pool.labelled, self.pool.pending, self.batch.rows])

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def sample(self, rows: Rows, count: int, name: str | None = "candidates") -> Rows:
        """At most `count` of the rows, sorted. The job reports the sample under `name`, if any."""
        if len(rows) <= count:
            return rows
        if name is not None:
            self.report_sample(name, count, len(rows))
        return np.sort(self.rng.choice(rows, count, replace=False, shuffle=False))

    def report_sample(self, name: str, used: int, available: int) -> None:
        samples = self.diagnostics.setdefault("sample", {})
        if name not in samples:
            samples[name] = {"used": used, "of": available}
            self.warn(f"The strategy worked on a sample of {used:,} of the {available:,} {name}.")

    def space(self, name: SpaceName = "embedding") -> Space:
        """That space, or with a warning the other kind. Raises `MissingInput` if the pool has neither."""
        if name not in self._spaces:
            self._spaces[name] = self._build_space(name)
        return self._spaces[name]

    @cached_property
    def head(self) -> Head | None:
        """The classifier on `space()`; None without embeddings and labels of two classes."""
        pool = self.pool
        if pool.task != "classification" or pool.embeddings is None or pool.labels is None:
            return None
        if len(np.unique(pool.labels)) < 2:
            return None
        with self.monitor.phase("train"):
            # Its own stream of draws, so that the picks do not depend on when the head is first asked for.
            rng = np.random.default_rng([self._seed, 1])
            return train_head(self.space(), pool.labelled, pool.labels, pool.class_count, rng)

    @property
    def predictions(self) -> Predictions | None:
        return None if isinstance(self._predictions, MissingInput) else self._predictions

    def require_predictions(self) -> Predictions:
        if isinstance(self._predictions, MissingInput):
            raise self._predictions
        return self._predictions

    def uncertainty(self, rows: Rows, measure: Measure = "margin") -> Tensor:
        """Raises `MissingInput` where `predictions` is None."""
        uncertainty = self.require_predictions().uncertainty
        return self.map(lambda block: uncertainty(block, measure), rows)

    def probabilities(self, rows: Rows) -> Tensor:
        """Raises `MissingInput` where there are none."""
        return self.map(self._probability_reader(), rows)

    def predicted_classes(self, rows: Rows) -> Rows:
        read = self._probability_reader()
        return self.map(lambda block: read(block).argmax(1), rows).cpu().numpy()

    def map(self, compute: Reader, rows: Rows) -> Tensor:
        """Join `compute(some rows)` over blocks of the rows."""
        size = block_rows(self.device, self.pool.class_count)
        return map_blocks(lambda block: compute(rows[block]), len(rows), size, self.monitor)

    def costs(self) -> np.ndarray:
        """For each row of the pool: the caller's, or else its number of tokens, or else 1."""
        tokens, given = self.pool.token_probabilities, self.pool.costs
        default = (
            np.ones(self.row_count) if tokens is None else np.maximum(tokens.counts[: self.row_count], 1.0)
        )
        return (
            default
            if given is None
            else np.where(np.isnan(given[: self.row_count]), default, given[: self.row_count])
        )

    @cached_property
    def _predictions(self) -> Predictions | MissingInput:
        try:
            predictions = PREDICTORS[self.pool.task](self)
        except MissingInput as missing:
            return missing
        self.diagnostics["probabilities"] = predictions.source
        return predictions

    def _probability_reader(self) -> Reader:
        read = self.require_predictions().probabilities
        if read is None:
            raise MissingInput(f"The items of a {self.pool.task} pool have no class probabilities")
        return read

    @cached_property
    def _survey(self) -> Rows:
        return survey(np.concatenate([self.pool.candidates, self.pool.labelled, self.pool.pending]))

    def _build_space(self, name: SpaceName) -> Space:
        embeddings = self.pool.embeddings
        pooled = pooled_embeddings(self) if embeddings is None else None
        if embeddings is None and pooled is None:
            try:
                read = self._probability_reader()
            except MissingInput:
                raise MissingInput("There are neither embeddings nor probabilities") from None
            if name != "probabilities":
                self.warn("There are no embeddings, so distances were measured on the probabilities.")
        elif name == "probabilities":
            try:
                read = self._probability_reader()
            except MissingInput as missing:
                self.warn(f"{missing}, so distances were measured on the embeddings.")
                return self.space()
        elif name == "pca":
            read = self._principal_components()
        elif embeddings is None:
            assert pooled is not None
            read = pooled
        elif self.device.type == "cuda":
            room = self._memory_bytes
            if room is None:
                room = torch.cuda.get_device_properties(self.device).total_memory // 2
            read = resident_reader(embeddings, self.pool.embeddings_key, self.device, room, self.monitor)
        else:
            read = array_reader(embeddings, self.device)
        return Space(read, self._survey, self.monitor)

    def _principal_components(self) -> Reader:
        space = self.space()
        points = space.take(self._survey)
        count = min(self.pool.class_count or COMPONENTS_WITHOUT_CLASSES, *points.shape)
        axes = principal_axes(points, count, self.rng)
        # Clamped because the projection of an embedding near the limit of float32 can pass it.
        return memoised(
            lambda rows: (
                space.map(lambda block: (block @ axes).double() * space.scale, rows)
                .clamp_(-3e38, 3e38)
                .float()
            ),
            self.row_count,
            count,
            self.device,
        )

    def _constraints(self) -> list[Constraint]:
        pool, params = self.pool, self.params
        constraints: list[Constraint] = []
        budget = None if params.budget is None else Budget(self.costs(), params.budget)
        if budget is not None:
            constraints.append(budget)
        if (groups := self._groups()) is not None:
            constraints.append(Balance(groups, budget))
        if params.min_distance > 0:
            try:
                covered = np.concatenate([pool.labelled, pool.pending])
                constraints.append(Spacing(self.space(), params.min_distance, covered))
            except MissingInput as missing:
                self.warn(f"{missing}, so min_distance was not applied.")
        return constraints

    def _groups(self) -> Rows | None:
        if self.params.balance_by is None:
            return None
        if self.params.balance_by != "predicted_class":
            if self.pool.groups is None:
                raise SelectionError(f"The pool has no groups for balance_by={self.params.balance_by!r}.")
            values = self.pool.groups[self.candidates]
        else:
            try:
                values = self.predicted_classes(self.candidates)
            except MissingInput as missing:
                self.warn(f"{missing}, so the batch was not balanced by predicted class.")
                return None
        groups = np.zeros(self.row_count, np.int64)
        groups[self.candidates] = np.unique(values, return_inverse=True)[1]
        return groups


def principal_axes(points: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """The leading directions of centred points, as columns, by subspace iteration."""
    start = rng.standard_normal((points.shape[1], min(2 * count + 10, *points.shape)), np.float32)
    basis = torch.as_tensor(start, device=points.device)
    for _ in range(6):
        basis = torch.linalg.qr(points.T @ (points @ basis)).Q
    rotation: Tensor = torch.linalg.svd(points @ basis, full_matrices=False).Vh
    return basis @ rotation[:count].T
