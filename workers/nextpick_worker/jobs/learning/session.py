"""One job's view of a pool's labels and models. It trains a model only if none like it is stored."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.reports import Estimate
from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.holdout import FEWEST_ITEMS
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import GROWTH, Evaluation, score
from nextpick_engine.pool import Rows
from nextpick_engine.tasks import TASKS
from nextpick_engine.tasks.base import Answers, Model, Numbers
from nextpick_server.store import checkpoints, models
from nextpick_server.store.models import StoredModel
from nextpick_worker.data import metadata
from nextpick_worker.data.copies import load_contents
from nextpick_worker.data.examples import load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Passes
from nextpick_worker.data.suggestions import Suggested
from nextpick_worker.jobs.heads.spans import load_texts
from nextpick_worker.jobs.learning.base import Fitted, Trainer
from nextpick_worker.jobs.learning.spans import SpanTrainer
from nextpick_worker.jobs.learning.vectors import VectorTrainer
from nextpick_worker.jobs.mixing import reserved

COMPARED_VERSIONS = 10


class Session:
    def __init__(self, run: Run, passes: Passes = "none") -> None:
        self.run, self.task = run, TASKS[run.pool.task.name](run.pool.classes)
        self.before_training: Callable[[], None] = lambda: None
        self._fitted: dict[str, Fitted] = {}
        self._new: dict[str, Fitted] = {}
        with run.monitor.phase("load"):
            self.examples = load_examples(run, passes) if "embedding" in run.reader.layers else None
            self.labels = self.examples.labels if self.examples else run.reader.labels()
            self.labelled_at, self.picked_by = run.reader.first_labels()
            self._contents = load_contents(run)
            self.pool = self._pool_state()
            self.pool = replace(self.pool, learned=self._learned())

    def _pool_state(self) -> PoolState:
        run, labels, settings, size = self.run, self.labels, self.run.pool.settings, self.run.pool.row_count
        answers, labelled, held_out = self.task.unanswered(size), labels.mask(size), reserved(run, labels)
        answers[list(labels.by_row)] = self.task.encode(labels.by_row.values())
        embedded = self.examples.embedded if self.examples else np.zeros(size, bool)
        conditions = settings.model_dump()["filter"] or {}
        incomplete, skipped = run.reader.incomplete_and_skipped()
        # Without a goal, an item that one annotator has skipped is still waited for.
        skipped &= settings.goal is not None
        skipped[labels.retired] = True
        training = np.flatnonzero(labelled & embedded & ~held_out)
        # One upload's labels may be sorted by class, and the curve needs every start to be like the rest.
        ties = sampling.random_keys(settings.seed, "order", size)[training]
        return PoolState(
            task=self.task,
            answers=answers,
            labelled=labelled,
            training=training[np.lexsort([ties, self.labelled_at[training]])],
            population=run.reader.present
            & metadata.passing(run.reader.columns(conditions), conditions, size),
            embedded=embedded,
            complete=labelled & ~incomplete,
            skipped=skipped & (incomplete | ~labelled),
            held_out=held_out,
            holdout_share=settings.holdout_in_effect,
            copies=self._contents.copies,
            uploads=run.reader.arrivals(),
            seed=settings.seed,
            batch_size=run.job.batch_size or settings.batch_size,
            fit=self.fit,
        )

    @cached_property
    def suggested(self) -> Suggested:
        return self.run.reader.suggestions()

    @cached_property
    def trainer(self) -> Trainer:
        if self.examples is None:
            raise SelectionError("The pool has no embeddings.")
        if self.run.pool.task.labels_whole_items:
            pool = self.pool
            return VectorTrainer(self.examples, self.task, pool.copies, pool.held_out, self.suggested)
        if (texts := load_texts(self.run)) is None:
            raise SelectionError("A model for spans needs a pool whose texts the service has embedded.")
        return SpanTrainer(texts, self.labels, self.pool.copies)

    @cached_property
    def _versions(self) -> list[StoredModel]:
        """The newest first. They read the pool's present vectors, and know no class that it has lost."""
        layer = self.run.reader.layers.get("embedding")
        with self.run.db.read() as conn:
            found = models.newest_first(conn, self.run.pool, limit=COMPARED_VERSIONS)
        return [
            one
            for one in found
            if layer and one.layer_id == layer.id and self.task.index.keys() >= set(one.card["classes"])
        ]

    def _learned(self) -> int:
        if not self._versions:
            return 0
        count, digest = self._versions[0].card["labels"], self._versions[0].card.get("digest")
        return int(count) if digest == self._digest(self.pool.training[:count]) else 0

    def _digest(self, rows: Rows) -> str:
        """Of what a model of those rows learns from. Unlabelled items and a few suggestions do not count."""
        settings = self.run.pool.settings
        about = [
            self.run.reader.layers["embedding"].id,
            self.task.classes,
            settings.class_descriptions,
            settings.pretrained_model,
            round(math.log(1 + len(self.suggested), GROWTH)),
            [self.labels.by_row[row] for row in rows.tolist()],
        ]
        content = json.dumps(about).encode() + rows.tobytes() + self._contents.hashes[rows].tobytes()
        return hashlib.sha256(content).hexdigest()

    def fit(self, rows: Rows) -> Fitted:
        if (digest := self._digest(rows)) not in self._fitted:
            self._fitted[digest] = self._stored(digest) or self.train(rows)
        return self._fitted[digest]

    def train(self, rows: Rows) -> Fitted:
        """Anew, even if a model of those labels is stored."""
        if self._new:
            self.before_training()
        model, digest = self.trainer.fit(rows, self.pool.answers[rows]), self._digest(rows)
        space = self.run.reader.layers["embedding"].meta.get("space")
        model.card |= {"embedding_space": space, "labels": len(rows), "digest": digest}
        self._fitted[digest] = self._new[digest] = model
        return model

    def _stored(self, digest: str) -> Fitted | None:
        if self._versions and self._versions[0].card.get("digest") == digest:
            return self._open_version(self._versions[0])
        with self.run.db.read() as conn:
            found = checkpoints.find(conn, self.run.pool, digest)
        return found and self._open(*found)

    def _open_version(self, version: StoredModel) -> Fitted:
        with self.run.db.read() as conn:
            onnx = models.onnx(conn, version)
        return self._open(version.card, onnx)

    def _open(self, card: dict[str, Any], onnx: bytes) -> Fitted:
        return Fitted(self.trainer.open(onnx, card), card, lambda: onnx)

    def cross_validated(self, model: Model) -> Estimate | None:
        """On the training labels, which are no random sample if a strategy picked them."""
        assert isinstance(model, Fitted)
        if "cross_validated" not in model.card:
            model.card["cross_validated"] = None
            if (found := model.out_of_fold()) and len(rows := found[0]) >= FEWEST_ITEMS // 2:
                first = np.unique(self.pool.copies[rows], return_index=True)[1]
                pairs = (
                    self.task.decide(found[1])[0][first],
                    self.pool.answers[rows][first],
                    np.ones(len(first)),
                )
                estimate = score(self.task, *pairs)
                model.card |= {"cross_validated": estimate and estimate.model_dump(), **self._error(*pairs)}
        return model.card["cross_validated"] and Estimate(**model.card["cross_validated"])

    def _error(self, predicted: Answers, truth: Answers, weights: Numbers) -> dict[str, float | None]:
        mean = np.average(self.task.losses(predicted, truth, weights)[0], weights=weights)
        return {"root_mean_squared_error": float(mean**0.5) if self.task.metric == "r_squared" else None}

    def _on_holdout(self, found: Evaluation) -> dict[str, Any]:
        if found.predicted is None or (accuracy := found.accuracy) is None:
            return {}
        return self._error(found.predicted, found.truth, found.sample.weights) | {
            "metric": self.task.metric,
            "accuracy": accuracy.value,
            "accuracy_interval": [accuracy.low, accuracy.high],
            "holdout_labels": len(found.truth),
            "measured_by": "holdout" if self.pool.held_out[found.sample.rows].any() else "cross_validation",
        }

    def _rescored(self, found: Evaluation, version: StoredModel) -> dict[str, Any]:
        training = self.pool.training[self.labelled_at[self.pool.training] <= version.label_version]
        earlier = Evaluation(
            self.pool, found.sample, training[: version.card["labels"]], self._open_version(version)
        )
        return self._on_holdout(earlier)

    def storing(
        self, model: Model | None, found: Evaluation | None = None
    ) -> Callable[[Connection], int | None]:
        """What a commit calls. It gives the version of `model`, which it adds unless that is the newest.

        `found` is the model's evaluation. Earlier versions are then scored on the same items.
        """
        if model is None:
            return lambda _: None
        assert isinstance(model, Fitted)
        run, card = self.run, model.card
        is_newest = bool(self._versions) and card is self._versions[0].card
        figures = self._on_holdout(found) if found else {}
        earlier = self._versions[int(is_newest) :] if figures else []
        rescored = {one.version: self._rescored(found, one) for one in earlier if found}
        if not figures and not is_newest:
            own = self.cross_validated(model)
            figures = {"metric": self.task.metric, "accuracy": own and own.value, "accuracy_interval": None}
            figures |= {"measured_by": own and "cross_validation"}
        onnx = b"" if is_newest else model.onnx()
        for_curve = {digest: (one.card, one.onnx()) for digest, one in self._new.items() if one is not model}

        def store(conn: Connection) -> int:
            checkpoints.keep(conn, run.pool, run.job.seq, for_curve, self._fitted)
            for version, own in rescored.items():
                models.amend(conn, run.pool, version, own)
            if not is_newest:
                whole = {"root_mean_squared_error": None} | card | figures
                return models.add(conn, run.pool, run.reader.layers["embedding"].id, whole, onnx)
            has_all = card["labels"] == len(self.pool.training)
            models.amend(conn, run.pool, self._versions[0].version, figures, has_all_labels=has_all)
            return self._versions[0].version

        return store
