"""`Learner`: one pool of a private service that lives as long as the object."""

import math
import os
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow.parquet
from numpy.typing import NDArray

from nextpick.batching import batched
from nextpick.client import Client
from nextpick.client.errors import BadArgument
from nextpick.formats.label_cells import unlikely_classes
from nextpick.loading import ExportedModel, load
from nextpick.schemas.goals import GoalStatus
from nextpick.schemas.models import Model
from nextpick.schemas.reports import Report
from nextpick.schemas.review import Annotator
from nextpick.schemas.snapshots import Changed
from nextpick.tasks import TASK_SPECS
from nextpick_server.backups.service import back_up
from nextpick_server.core.connect import opened
from nextpick_server.core.settings import Settings
from nextpick_tools.learner.class_names import ClassNames
from nextpick_tools.learner.estimator import Estimator
from nextpick_tools.learner.items import Items
from nextpick_tools.learner.new_folder import NewFolder
from nextpick_worker.runtime.hosting import serving_privately

ANNOTATOR = "notebook"
_LABELS_AT_ONCE, _LEASES_AT_ONCE = 10_000, 1000


class Learner:
    """Picks the rows of `data` that are most worth a label, and learns from your answers.

    `data` is a data frame, a list of texts or an array of vectors. `text`, `image` and `features` name a
    frame's columns, and several for `text` are joined. Without them the frame is read like an uploaded file.
    `labels` are those that you have already, or the name of their column. Every label is stored at once in
    `folder`, by default a new one, and a later `Learner` or `nextpick serve --data-dir` goes on from it.
    `changed` says what to do where a labelled row of the folder is now something else. `annotator` is who
    answers from now on, so that `labels` count as someone else's. Other keywords are pool settings.
    """

    def __init__(
        self,
        data: Any,
        *,
        text: Any = None,
        image: Any = None,
        features: Iterable[Any] | None = None,
        embeddings: Any = None,
        labels: Any = None,
        classes: Iterable[Any] | None = None,
        goal: str | Mapping[str, Any] | None = None,
        estimator: Any = None,
        folder: str | PathLike[str] | None = None,
        pool: str = "notebook",
        changed: Changed = "refuse",
        annotator: str = ANNOTATOR,
        **settings: Any,
    ) -> None:
        label_column = labels if isinstance(labels, str) else None
        self._items = Items(data, text, image, features, label_column)
        self._items.leave_out_target(labels)
        self._embeddings = embeddings
        self._estimator = (
            None if estimator is None else Estimator(estimator, self._items, lambda: self._vectors)
        )
        self.pool, self._stack = pool, ExitStack()
        self._annotator = ANNOTATOR
        self._offered: list[str] = []
        self._outdated: str | None = None
        """The newest ranking that was begun before the last change."""
        self._model: ExportedModel | None = None
        self._is_fitted = self._is_uploaded = False
        self._close = weakref.finalize(self, self._stack.close)
        try:
            self._start(folder)
            self._create(classes, settings)
            self._note_change()
            _warn(self._items.upload(self.client, pool, embeddings, changed).warnings)
            if labels is not None:
                self.teach(labels if label_column is None else data[label_column].dropna())
            self._annotator = annotator
            if goal is not None:
                self.set_goal(goal)
        except BaseException:
            self._close()
            raise

    def _start(self, folder: str | PathLike[str] | None) -> None:
        self._scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpick-")))
        os.environ.setdefault("NEXTPICK_LOG_LEVEL", "error")
        self._new_folder = None if folder else self._stack.enter_context(NewFolder())
        self.folder = self._new_folder.path if self._new_folder else Path(folder or "")
        """Where the labels are kept."""
        self._settings = Settings(data_dir=self.folder, database_url=None, redis_url=None)
        url, key = self._stack.enter_context(serving_privately(self._settings))
        self.client = self._stack.enter_context(Client(url, key))
        """For everything else that the service can do with the pool."""
        if self._new_folder is not None:
            self._stack.callback(self._new_folder.check_use, self.client)

    def _create(self, classes: Iterable[Any] | None, settings: dict[str, Any]) -> None:
        pool = self.client.put_pool(self.pool, **settings)
        self._label_kind = TASK_SPECS[pool.task].label
        self._names = ClassNames(self._settings.data_dir, pool.task)
        if classes is not None:
            self.client.update_pool(self.pool, classes=[self._names.name(value) for value in classes])
        if self._estimator is not None:
            if self._label_kind not in ("class", "number"):
                raise BadArgument(f"An estimator cannot be the model of a {pool.task} pool.")
            self.client.update_pool(self.pool, probability_source="auto", goal=None)

    def next(self, count: int = 10) -> Any:
        """The frame's rows that are most worth a label, or positions for a list or array.

        It is empty once the goal has ended or everything is labelled.
        """
        if count < 1:
            raise BadArgument(f"Ask for one item or more, not {count}.")
        self._rank(count)
        found = self.client.next(self.pool, self._annotator, count, wait=math.inf)
        self._offered = [item.id for item in found.data]
        own = [item for item in self._offered if item in self._items.position]
        if self._offered and not own:
            raise BadArgument(
                f"The next items, such as {self._offered[0]!r}, are in the folder and not in the data. "
                "Open it with all its rows."
            )
        return self._items.rows(own)

    def _rank(self, count: int) -> None:
        """Wait for a ranking that knows every change. The service has often begun one already."""
        if self.client.pool(self.pool).batch_size < count:
            self._note_change()
            self.client.update_pool(self.pool, batch_size=count)
        if self._estimator is not None and self._label_kind == "class" and not self._is_uploaded:
            self._upload_probabilities(self._estimator)
        newest = self._newest_ranking()
        self.client.wait(newest if newest and newest != self._outdated else self.client.start_job(self.pool))

    def _upload_probabilities(self, estimator: Estimator) -> None:
        try:
            if not self._fit():
                return
            probabilities = estimator.probabilities()
        except ValueError as error:
            # Some need more labels than there are yet, such as five neighbours or three folds.
            _warn([f"The estimator failed, so this batch was picked without it: {error}"])
            return
        self._note_change()
        classes = [self._names.name(value) for value in estimator.fitted.classes_]
        self.client.upload_arrays(self.pool, self._items.ids, probabilities=probabilities, classes=classes)
        self._is_uploaded = True

    def _newest_ranking(self) -> str | None:
        return next((job.id for job in self.client.jobs(pool=self.pool, kind="select")), None)

    def _note_change(self) -> None:
        self._release()
        self._outdated = self._newest_ranking()

    def _release(self) -> None:
        for some in batched(self._offered, _LEASES_AT_ONCE):
            self.client.release(self.pool, self._annotator, some)
        self._offered = []

    def teach(self, labels: Any) -> None:
        """Take a Series or mapping, by the data's index. None withdraws a label, and NaN is passed over."""
        if not hasattr(labels, "items") or hasattr(labels, "columns"):
            raise BadArgument("Give the labels as a Series or a mapping, from the index to the label.")
        given = [
            (self._items.id_of(key), self._names.to_service(label))
            for key, label in labels.items()
            if not _is_gap(label)
        ]
        self._check_classes([label for _, label in given])
        self._model, self._is_fitted, self._is_uploaded = None, False, False
        if self._items.leave_out_target(labels):
            self._note_change()
            self._items.upload(self.client, self.pool, self._embeddings, "keep_labels")
            vars(self).pop("_vectors", None)
        for some in map(dict, batched(given, _LABELS_AT_ONCE)):
            self._note_change()
            overruled = self.client.add_labels(self.pool, some, self._annotator).overruled
            if self._new_folder is not None:
                self._new_folder.keep()
            _warn(
                f"Someone else's label stands on {len(overruled):,} of the items, such as {item!r}. "
                "Yours is kept as a vote, for `nextpick review`."
                for item in overruled[:1]
            )

    def _check_classes(self, labels: list[Any]) -> None:
        if self._label_kind != "class" or not (pool := self.client.pool(self.pool)).open_classes:
            return
        for reason in unlikely_classes({*labels} - {None, *pool.classes}, pool.classes, in_python=True):
            raise BadArgument(reason)

    def skip(self, index: Any) -> None:
        """Never offer this row, or these rows, again."""
        keys = [index] if isinstance(index, str | tuple) or not isinstance(index, Iterable) else index
        self._note_change()
        self.client.skip(self.pool, self._annotator, [self._items.id_of(key) for key in keys])

    def labels(self) -> dict[Any, Any]:
        """People's labels by the data's index, the holdout's among them."""
        return {self._items.index[at]: label for at, label in self._answers().items()}

    def _answers(self, held_out: bool | None = None) -> dict[int, Any]:
        """By position: all labels, or only those that are or are not the holdout's."""
        position = self._items.position
        return {
            position[one.id]: self._names.to_user(one.label)
            for one in self.client.labels(self.pool)
            if one.id in position and held_out in (None, bool(one.origin and one.origin.arm == "holdout"))
        }

    def set_goal(self, goal: str | Mapping[str, Any] | None) -> None:
        """A kind, or the pool setting `goal`."""
        if goal is not None and self._estimator is not None:
            raise BadArgument("A goal trains and checks the built-in learner, so it cannot use an estimator.")
        setting = {"kind": goal} if isinstance(goal, str) else goal
        if setting is not None and "class" in setting:
            setting = {**setting, "class": (name := self._names.name(setting["class"]))}
            if not self.client.pool(self.pool).classes:
                self.client.update_pool(self.pool, classes=[name], open_classes=True)
        self._note_change()
        self.client.update_pool(self.pool, goal=setting)

    def goal(self) -> GoalStatus:
        """Where the goal stands: its `state`, a `message`, and the figures behind it."""
        self._rank(1)
        return self.client.goal(self.pool)

    def annotators(self) -> list[Annotator]:
        """Everyone who has labelled, with their error rate and commonest mistakes."""
        return self.client.annotators(self.pool).data

    def report(self) -> Report:
        """The pool's report. With an estimator, `estimator_score` is that estimator's on the holdout."""
        view = self.client.report(self.pool)
        if view.result is None:
            raise BadArgument(view.error or "There is nothing to report yet.")
        if self._estimator is None:
            return view.result
        score = None
        if (held_out := self._answers(held_out=True)) and self._fit():
            inputs, truth = self._estimator.inputs(list(held_out)), list(held_out.values())
            score = float(self._estimator.fitted.score(inputs, truth))
        return view.result.model_copy(update={"estimator_score": score})

    def predict(self, data: Any) -> Any:
        """A label for each row, as a Series if `data` has an index. It trains first if need be."""
        if self._estimator is None:
            names = self._trained().predict(self._items.as_inputs(data))
            labels = [self._names.to_user(name) for name in names]
        else:
            vectors = self._estimator.takes_vectors
            fitted = self.estimator
            inputs = (
                self._trained().vectors(self._items.as_inputs(data)) if vectors else self._estimator.raw(data)
            )
            labels = fitted.predict(inputs).tolist()
        if not hasattr(data, "iloc"):
            return labels
        import pandas

        return pandas.Series(labels, data.index, name="label")

    @property
    def estimator(self) -> Any:
        """A copy of your estimator, fitted to all labels but the holdout's."""
        if self._estimator is None or not self._fit():
            raise BadArgument("That needs an estimator, and two different labels outside the holdout.")
        return self._estimator.fitted

    def _fit(self) -> bool:
        if self._estimator is not None and not self._is_fitted:
            training = self._answers(held_out=False)
            if len(set(training.values())) > 1:
                self._estimator.fit(list(training), list(training.values()))
                self._is_fitted = True
        return self._is_fitted

    @cached_property
    def _vectors(self) -> NDArray[np.float32]:
        """Zero for an item that has none."""
        self.client.wait(self.client.start_job(self.pool, strategy="kmeans-pp", batch_size=1))
        self.client.export_embeddings(self.pool, path := self._scratch / "vectors.parquet")
        table = pyarrow.parquet.read_table(path)
        found = table["embedding"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        rows = {item: row for row, item in enumerate(table["id"].to_pylist())}
        return np.vstack([found, np.zeros_like(found[0])])[[rows.get(item, -1) for item in self._items.ids]]

    def _trained(self) -> ExportedModel:
        if self._model is None:
            newest = next(self.client.models(self.pool), None)
            if newest is None or newest.stale:
                _warn(filter(None, [self.client.train(self.pool).waiting]))
            self._model = load(self.client.export_model(self.pool, self._scratch / "model"))
        return self._model

    def models(self) -> list[Model]:
        """The stored versions of the built-in learner, newest first. The `live` one predicts."""
        return list(self.client.models(self.pool))

    def train(self, *, tune: bool = False) -> Model:
        """Train the next version now. `tune` also tries a fine-tuned encoder."""
        self._model = None
        return self.client.train(self.pool, tune=tune)

    def promote(self, version: int) -> None:
        """Make that version the one that predicts."""
        self._model = None
        self.client.promote_model(self.pool, version)

    def export(self, to: str | PathLike[str], **options: Any) -> None:
        """To a file such as labels.csv, the labels. To a name with no suffix, the model that `predict` uses.

        `options` are those of `Client.export`, such as `machine_labels`.
        """
        if Path(to).suffix or options:
            if self.client.pool(self.pool).goal is not None:
                self.goal()
            self.client.export(self.pool, to, **options)
        elif self._estimator is not None:
            raise BadArgument(
                "Only the built-in learner's model can be exported, and this learner predicts with your "
                "estimator. Store `learner.estimator` yourself, as with joblib.dump."
            )
        else:
            self._trained()
            self.client.export_model(self.pool, to)

    def save(self, folder: str | PathLike[str]) -> None:
        """Copy the pool into a new folder, for a later `Learner` or `nextpick serve --data-dir`."""
        target = self._settings.model_copy(update={"data_dir": Path(folder)})
        if target.embedded_database() == self._settings.embedded_database():
            return
        if target.embedded_database().exists():
            raise BadArgument(
                f"{folder} holds a database already, whose labels would be lost. Name a new one."
            )
        self._note_change()
        self._names.save(target.folder())
        self._predict_by("head")
        try:
            with opened(self._settings) as db:
                back_up(db, target.embedded_database())
        finally:
            self._note_change()
            self._predict_by("auto")

    def _predict_by(self, source: Literal["auto", "head"]) -> None:
        """An estimator is never stored, so a saved pool goes on with the built-in learner."""
        if self._estimator is not None:
            self.client.update_pool(self.pool, probability_source=source)

    def close(self) -> None:
        """Stop the service. The labels stay in `folder`."""
        try:
            if self._close.alive:
                self._release()
                self._predict_by("head")
        finally:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_gap(label: Any) -> bool:
    return (isinstance(label, float | np.floating) and math.isnan(label)) or type(label).__name__ == "NAType"


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
