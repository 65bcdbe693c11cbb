"""A pool's stored versions within one job: opening them, comparing a new model with them, and storing it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.reports import Estimate
from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation.holdout import FEWEST_ITEMS, Sample, holdout_sample
from nextpick_engine.evaluation.people import discounting
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.pool import Mask, Rows
from nextpick_engine.tasks.base import Answers
from nextpick_server.store import models, pool_columns
from nextpick_server.store import pools as pool_store
from nextpick_server.store.models import NewModel, StoredModel
from nextpick_server.work import live_model
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.learning import figures, take_over
from nextpick_worker.jobs.learning.base import Fitted, Trainer
from nextpick_worker.jobs.learning.training_labels import TrainingLabels, pack, present_answer, unpack

Store = Callable[[Connection], int]


@dataclass
class Versions:
    run: Run
    pool: PoolState
    labelled_at: Rows
    hashes: Rows
    trainer: Callable[[bool], Trainer]
    """Gives the trainer, with a tuned encoder or without."""
    digest: Callable[[Rows], str]
    _opened: dict[int, Fitted] = field(default_factory=dict)

    @cached_property
    def _stored(self) -> list[StoredModel]:
        return self.run.reader.query(models.newest_first, self.run.pool)

    @cached_property
    def live(self) -> StoredModel | None:
        return next((one for one in self._stored if one.live), None)

    def fits(self, version: StoredModel) -> bool:
        """It reads the pool's present vectors, and knows no class that the pool has lost."""
        layer, known = self.run.reader.layers.get("embedding"), self.pool.task.index.keys()
        return layer is not None and version.layer_id == layer.id and known >= set(version.card["classes"])

    @cached_property
    def usable(self) -> list[StoredModel]:
        """The versions that can read the pool, the newest first."""
        return [one for one in self._stored if one.erased_at is None and self.fits(one)]

    @cached_property
    def newest(self) -> StoredModel | None:
        return next(iter(self.usable), None)

    def open(self, version: StoredModel) -> Fitted:
        """Raises `models.Removed`."""
        if version.version not in self._opened:
            onnx = self.run.reader.query(models.onnx, version)
            outputs = self.trainer(version.tuned is not None).open(onnx, version.card)
            rows = self._rows_before(version)
            self._opened[version.version] = Fitted(
                outputs, version.card, lambda: onnx, rows=rows, version=version.version
            )
        return self._opened[version.version]

    def labels(self, rows: Rows) -> TrainingLabels:
        return TrainingLabels(rows, self.pool.answers[rows], self.hashes[rows], {})

    def labels_of(self, version: StoredModel) -> TrainingLabels:
        content = self.run.reader.query(models.training_labels, version)
        if content is None:
            return self.labels(self._rows_before(version))
        found = unpack(content, self.pool.task, self._translation(version))
        # Another job may have stored it from a later state of the pool than this job sees.
        return found.only(found.rows < len(self.hashes))

    def _translation(self, version: StoredModel) -> Callable[[Any], Any]:
        names = self.run.reader.renamed_since(version.class_epoch)
        return partial(present_answer, self.run.pool, self.pool.task, names)

    def _holdout_of(self, version: StoredModel, sample: Sample) -> tuple[Mask, Answers]:
        """Which of the sample had a label when it was trained, and the pool's answers with those put back."""
        reader, answers, answer = self.run.reader, self.pool.answers.copy(), self._translation(version)
        labels = reader.labels_at(version.label_version, sample.rows.tolist())
        for row in labels.keys() - set(reader.corrected_since(version.label_version).tolist()):
            if (earlier := answer(labels[row])) is not None:
                answers[row] = earlier
        return np.isin(sample.rows, list(labels)), answers

    def _rows_before(self, version: StoredModel) -> Rows:
        training = self.pool.training
        return training[self.labelled_at[training] <= version.label_version][: version.card["labels"]]

    def evaluation(self, version: StoredModel, sample: Sample) -> Evaluation:
        model = self.open(version)
        return Evaluation(self.pool, sample, model.rows, model)

    def fit(self, rows: Rows, answers: Answers, *, tuned: bool = False) -> Fitted:
        fit = partial(self.trainer(tuned).fit, rows, answers)
        # The votes are about the labels as they are now.
        has_votes = self.run.pool.task.labels_whole_items and np.array_equal(answers, self.pool.answers[rows])
        model = discounting(self.pool, rows, fit) if has_votes else fit()
        space = self.run.reader.layers["embedding"].meta.get("space")
        model.card |= {"embedding_space": space, "labels": len(rows)}
        model.rows, model.out_of_fold, model.is_fresh = rows, cache(model.out_of_fold), True
        return model

    def _with_out_of_fold(self, labels: TrainingLabels, model: Fitted | None = None) -> TrainingLabels:
        """A model that was not trained in this job has no such answers, so the labels are learned again."""
        task = self.pool.task
        if not (model and model.is_fresh) and task.can_learn(labels.answers):
            model = self.fit(labels.rows, labels.answers)
        return replace(labels, out_of_fold=model.answers_out_of_fold(task) if model else {})

    def cross_validated(self, model: Fitted) -> Estimate | None:
        if "cross_validated" not in model.card:
            found = figures.from_folds(self.pool, self._with_out_of_fold(self.labels(model.rows), model))
            model.card["cross_validated"] = found["cross_validated"]
        return model.card["cross_validated"] and Estimate(**model.card["cross_validated"])

    def _still_usable(self, labels: TrainingLabels) -> TrainingLabels:
        usable = self.run.reader.present & self.pool.embedded & ~self.pool.held_out
        return labels.only(usable[labels.rows])

    def _takes_same_inputs(self, model: Fitted, live: StoredModel) -> bool:
        """If not, the live one cannot read the items, or may owe its figure to a leaking column."""
        layer = self.run.reader.layers["embedding"]
        if layer.id == live.layer_id:
            return True
        card = model.card | self.run.reader.query(pool_columns.for_card, self.run.pool.id, layer.id)

        def inputs(own: dict[str, Any]) -> tuple[Any, ...]:
            features = (own.get("table") or own.get("beside") or {}).get("features", ())
            return {feature["name"] for feature in features}, own.get("input_columns") or None

        return bool(card["embedder"] or card["table"]) and inputs(card) == inputs(live.card)

    def _shortfall(self, model: Fitted, found: Evaluation, own: TrainingLabels) -> str | None:
        if (live := self.live) is None or not self._takes_same_inputs(model, live):
            return None
        compared: take_over.Compared = {}
        task, was_labelled = self.pool.task, np.zeros(0, bool)
        if found.predicted is not None and self.fits(live):
            with suppress(models.Removed):
                if (theirs := self.evaluation(live, found.sample)).predicted is not None:
                    was_labelled, earlier = self._holdout_of(live, found.sample)
                    compared = take_over.on_holdout(found, theirs, was_labelled, earlier)
        if was_labelled.sum() < FEWEST_ITEMS:
            had = self.labels_of(live)
            if not had.out_of_fold:
                had = replace(had, out_of_fold=self._with_out_of_fold(self._still_usable(had)).out_of_fold)
            had = had.only(~np.isin(had.rows, self.run.reader.corrected_since(live.label_version)))
            ours = own.out_of_fold or self._with_out_of_fold(own, model).out_of_fold
            compared |= take_over.out_of_fold(task, ours, had)
        return take_over.shortfall(task, compared, live, is_tuned=model.tuned is not None)

    def _rescored(self, sample: Sample, but: int | None, *, is_suspect: bool) -> dict[int, dict[str, Any]]:
        """Labels that made a model clearly worse may be wrong, so they move no earlier model's thresholds."""
        found: dict[int, dict[str, Any]] = {}
        for one in self.usable if len(sample.rows) >= FEWEST_ITEMS else ():
            # A tuned one has to embed the holdout's texts.
            if one.version != but and (one.tuned is None or one.live or self.run.job.kind == "train"):
                with suppress(models.Removed):
                    found[one.version] = own = figures.on_holdout(self.evaluation(one, sample))
                    if is_suspect and one.card.get("thresholds"):
                        own.pop("thresholds", None)
        return found

    def _new(self, model: Fitted, labels: TrainingLabels, measured: dict[str, Any]) -> NewModel:
        card = {"root_mean_squared_error": None} | model.card | measured
        layer = self.run.reader.layers["embedding"]
        return NewModel(layer.id, card, model.onnx(), pack(labels, self.pool.task), *model.tuned or ())

    def _measured(
        self, model: Fitted, found: Evaluation, labels: TrainingLabels
    ) -> tuple[TrainingLabels, dict[str, Any]]:
        measured = figures.on_holdout(found)
        # The learner gives them as it trains. Otherwise they cost further fits.
        if not measured or (model.is_fresh and self.run.pool.task.labels_whole_items):
            labels = self._with_out_of_fold(labels, model)
        return labels, measured or figures.from_folds(self.pool, labels)

    def _successor(self, live: StoredModel, own: TrainingLabels, sample: Sample) -> NewModel | None:
        """The erased live version, trained again on its own labels. None if those are `own`."""
        labels = self._still_usable(self.labels_of(live))
        is_tuned = live.tuned is not None and self.fits(live)
        if not self.pool.task.can_learn(labels.answers) or (
            labels.triples() == own.triples() and not is_tuned
        ):
            return None
        try:
            model = self.fit(labels.rows, labels.answers, tuned=is_tuned)
        except SelectionError:
            # Too few labels may be left to tune on.
            model = self.fit(labels.rows, labels.answers)
        model.card |= {"requested": True, "replaces": live.version}
        found = Evaluation(self.pool, sample, labels.rows, model)
        measured = figures.on_holdout(found)
        if measured and live.card.get("thresholds"):
            known, answers = self._holdout_of(live, sample)
            earlier = replace(sample, rows=sample.rows[known], weights=sample.weights[known])
            # The labels that it is kept from may be wrong.
            before = figures.on_holdout(
                replace(found, sample=earlier, pool=replace(self.pool, answers=answers))
            )
            measured["thresholds"] = before.get("thresholds", measured["thresholds"])
        if not measured:
            labels = self._with_out_of_fold(labels, model)
            measured = figures.from_folds(self.pool, labels)
        return self._new(model, labels, measured)

    def storing(self, model: Fitted, found: Evaluation | None, *, requested: bool) -> tuple[Store, bool]:
        """What a commit calls, and whether the model then answers. It gives the model's version."""
        run, live = self.run, self.live
        sample = found.sample if found else holdout_sample(self.pool)
        if found is None or found.model is not model:
            found = Evaluation(self.pool, sample, model.rows, model)
        if model.version is not None:
            return self._amending(model, found), live is not None and live.version == model.version
        labels, measured = self._measured(model, found, self.labels(model.rows))
        shortfall = self._shortfall(model, found, labels)
        rescored = self._rescored(sample, None, is_suspect=bool(shortfall))
        new, successor = self._new(model, labels, measured), None
        is_held_back = live is not None and live.promoted
        if live is not None and live.erased_at is not None and (shortfall or is_held_back):
            successor = self._successor(live, labels, sample)
        new.card.update(requested=requested, shortfall=shortfall)

        def store(conn: Connection) -> int:
            for version, own in rescored.items():
                models.amend(conn, run.pool, version, own)
            # A job beside this one may have stored the same model.
            twin = None if requested else models.newest(conn, run.pool)
            if twin and not new.tuned and twin.card.get("digest") == new.card["digest"]:
                return twin.version
            now, held_back_by = pool_store.get(conn, run.pool.id), live and is_held_back and live.version
            if successor is not None and live is not None:
                version = models.add(conn, replace(run.pool, label_version=live.label_version), successor)
                live_model.offer(conn, now, version)
                held_back_by = is_held_back and version
            new.card["held_back_by"] = held_back_by or None
            version = models.add(conn, run.pool, new)
            live_model.offer(conn, now, version)
            return version

        return store, not (shortfall or is_held_back)

    def _amending(self, model: Fitted, found: Evaluation) -> Store:
        measured, version = figures.on_holdout(found), model.version
        assert version is not None
        is_suspect = bool(model.card.get("shortfall"))
        rescored = self._rescored(found.sample, version, is_suspect=is_suspect)
        tuning = {name: model.card[name] for name in model.card.keys() & {"tuning"}}
        has_all = model.card.get("digest") == self.digest(self.pool.training)

        def store(conn: Connection) -> int:
            for other, own in rescored.items():
                models.amend(conn, self.run.pool, other, own)
            models.amend(conn, self.run.pool, version, measured | tuning, has_all_labels=has_all)
            return version

        return store
