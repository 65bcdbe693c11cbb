"""One job's view of a pool's labels and models. It trains a model only if none like it is stored."""

import hashlib
import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.reports import Estimate
from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import GROWTH, TRICKLE, Evaluation
from nextpick_engine.pool import Rows
from nextpick_engine.tasks import TASKS
from nextpick_engine.tasks.base import Model
from nextpick_server.store import checkpoints, models
from nextpick_server.work.training import CANNOT_TUNE, can_tune
from nextpick_worker.data import votes
from nextpick_worker.data.copies import load_contents
from nextpick_worker.data.labels import Suggested
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Passes, load_embeddings
from nextpick_worker.jobs.heads.spans import load_texts
from nextpick_worker.jobs.learning.base import Fitted, Trainer
from nextpick_worker.jobs.learning.spans import SpanTrainer
from nextpick_worker.jobs.learning.tuned import TunedTrainer, judge
from nextpick_worker.jobs.learning.vectors import VectorTrainer
from nextpick_worker.jobs.learning.versions import Store, Versions
from nextpick_worker.jobs.mixing import reserved


class Session:
    def __init__(self, run: Run, passes: Passes = "none") -> None:
        self.run, self.task = run, TASKS[run.pool.task.name](run.pool.classes)
        self.before_training: Callable[[], None] = lambda: None
        self._fitted: dict[str, Fitted] = {}
        self._new: dict[str, Fitted] = {}
        self._stands_for: str | None = None
        with run.monitor.phase("load"):
            self.embeddings = load_embeddings(run, passes) if "embedding" in run.reader.layers else None
            self.labels = run.reader.labels
            self.labelled_at, self.picked_by = run.reader.first_labels()
            self._contents = load_contents(run)
            self.pool = self._pool_state()
            self.versions = Versions(
                run, self.pool, self.labelled_at, self._contents.hashes, self._trainer_for, self._digest
            )
            self.pool = replace(self.pool, learned=self._learned())

    def _pool_state(self) -> PoolState:
        run, labels, settings, size = self.run, self.labels, self.run.pool.settings, self.run.pool.row_count
        answers, labelled, held_out = self.task.unanswered(size), labels.mask(), reserved(run)
        answers[list(labels.by_row)] = self.task.encode(labels.by_row.values())
        embedded = self.embeddings.has if self.embeddings else np.zeros(size, bool)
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
            population=run.reader.population,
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
            load_votes=partial(votes.load, run, self.task),
        )

    @cached_property
    def suggested(self) -> Suggested:
        return self.run.reader.suggestions()

    @cached_property
    def trainer(self) -> Trainer:
        if self.embeddings is None:
            raise SelectionError("The pool has no embeddings.")
        if self.run.pool.task.labels_whole_items:
            pool = self.pool
            return VectorTrainer(self.embeddings, self.task, pool.copies, pool.held_out, self.suggested)
        if (texts := load_texts(self.run)) is None:
            raise SelectionError("A model for spans needs a pool whose texts the service has embedded.")
        return SpanTrainer(texts, self.pool.copies)

    def _trainer_for(self, tuned: bool) -> Trainer:
        if not tuned:
            return self.trainer
        if not isinstance(self.trainer, VectorTrainer) or not self.run.reader.query(can_tune, self.run.pool):
            raise SelectionError(CANNOT_TUNE)
        return TunedTrainer(self.trainer)

    def _learned(self) -> int:
        """After a few corrections or withdrawals, the newest version still stands for the labels."""
        if (newest := self.versions.newest) is None:
            return 0
        rows = self.pool.training[: newest.card["labels"]]
        if newest.card.get("digest") == self._digest(rows):
            return len(rows)
        if newest.card.get("setup") != self._digest(rows[:0]):
            return 0
        had, now = self.versions.labels_of(newest), self.versions.labels(rows)
        changed = max(len(had.triples() - now.triples()), len(now.triples() - had.triples()))
        same_classes = (
            self.task.class_counts(had.answers).keys() == self.task.class_counts(now.answers).keys()
        )
        if changed >= TRICKLE * len(rows) / 2 or not same_classes or self.pool.held_out[had.rows].any():
            return 0
        self._stands_for = self._digest(rows)
        return len(rows)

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
            self._fitted[digest] = self._stored(digest, rows) or self.train(rows)
        return self._fitted[digest]

    def train(self, rows: Rows) -> Fitted:
        """Anew, even if a model of those labels is stored."""
        if self._new:
            self.before_training()
        model = self._fit_anew(rows)
        self._fitted[model.card["digest"]] = self._new[model.card["digest"]] = model
        return model

    def _fit_anew(self, rows: Rows, *, tuned: bool = False) -> Fitted:
        model = self.versions.fit(rows, self.pool.answers[rows], tuned=tuned)
        model.card |= {"digest": self._digest(rows), "setup": self._digest(rows[:0])}
        return model

    def tune(self, frozen: Model) -> Model:
        """A model with a tuned encoder if unseen labels favour it, else `frozen`. Each is tried only once."""
        assert isinstance(frozen, Fitted)
        if "tuning" in frozen.card:
            return frozen
        try:
            model = self._fit_anew(frozen.rows, tuned=True)
        except SelectionError as error:
            frozen.card["tuning"] = f"The encoder was not tuned. {error}"
            return frozen
        ours, theirs = model.out_of_fold(), frozen.out_of_fold() or self._fit_anew(frozen.rows).out_of_fold()
        assert ours is not None
        assert theirs is not None
        wins, reason = judge(ours, theirs, self.pool.answers)
        frozen.card["tuning"] = model.card["tuning"] = reason
        return model if wins else frozen

    def _stored(self, digest: str, rows: Rows) -> Fitted | None:
        newest = self.versions.newest
        if newest and digest in (newest.card.get("digest"), self._stands_for):
            with suppress(models.Removed):
                return self.versions.open(newest)
        if (found := self.run.reader.query(checkpoints.find, self.run.pool, digest)) is None:
            return None
        card, onnx = found
        return Fitted(self.trainer.open(onnx, card), card, lambda: onnx, rows=rows)

    def cross_validated(self, model: Model) -> Estimate | None:
        assert isinstance(model, Fitted)
        return self.versions.cross_validated(model)

    def storing(
        self, model: Model | None, found: Evaluation | None = None, *, requested: bool = False
    ) -> Callable[[Connection], int | None]:
        """What a commit calls. It gives the version of `model`, which it adds unless it is one already.

        `found` is the model's evaluation. Earlier versions are scored on the same items.
        """
        return self._storing(model, found, requested=requested)[0] if model else lambda _: None

    def answering(self, found: Evaluation) -> tuple[Evaluation, Store]:
        """Like `storing`, but it evaluates the model that is live afterwards, if that can read the pool."""
        assert isinstance(found.model, Fitted)
        store, takes_over = self._storing(found.model, found, requested=False)
        if takes_over or (live := self.versions.live) not in self.versions.usable:
            return found, store
        assert live is not None

        def store_and_name_live(conn: Connection) -> int:
            store(conn)
            return live.version

        return self.versions.evaluation(live, found.sample), store_and_name_live

    def _storing(self, model: Model, found: Evaluation | None, *, requested: bool) -> tuple[Store, bool]:
        assert isinstance(model, Fitted)
        self.before_training = lambda: None
        store, takes_over = self.versions.storing(model, found, requested=requested)
        for_curve = {digest: (one.card, one.onnx()) for digest, one in self._new.items() if one is not model}

        def store_all(conn: Connection) -> int:
            checkpoints.keep(conn, self.run.pool, self.run.job.seq, for_curve, self._fitted)
            return store(conn)

        return store_all, takes_over
