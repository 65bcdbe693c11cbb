"""The one way out: a pool's JSON Lines export becomes a data set."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from pydantic_core import from_json

from nextpick.formats.batch import FormatError
from nextpick.formats.writers.boxes import write_coco, write_voc, write_yolo
from nextpick.formats.writers.class_folders import write_class_folders
from nextpick.formats.writers.examples import DataSet, Example
from nextpick.formats.writers.hugging_face import write_hugging_face
from nextpick.formats.writers.texts import write_conll, write_spacy
from nextpick.tasks import TASK_SPECS, LabelKind

WRITERS: dict[str, tuple[Callable[[DataSet, Path], None], tuple[LabelKind, ...]]] = {
    "huggingface": (write_hugging_face, ("class", "classes", "number", "spans", "boxes")),
    "conll": (write_conll, ("spans",)),
    "spacy": (write_spacy, ("spans", "class", "classes")),
    "coco": (write_coco, ("boxes",)),
    "yolo": (write_yolo, ("boxes",)),
    "voc": (write_voc, ("boxes",)),
    "folders": (write_class_folders, ("class",)),
}
"""Each with the kinds of label that it can hold."""


def check_fit(format: str, task: str, box_unit: str | None, *, predictions: bool) -> None:
    if predictions:
        detail = f"{format} holds labels alone. For predictions, choose csv, jsonl or parquet."
        raise FormatError(detail, code="invalid_request", field="predictions")
    kind = TASK_SPECS[task].label
    fitting = ["csv", "jsonl", "parquet", *(name for name, (_, kinds) in WRITERS.items() if kind in kinds)]
    if format not in fitting:
        raise FormatError(
            f"{format} cannot hold the labels of a {task} pool. Choose {', '.join(fitting)}.",
            code="wrong_task",
            field="format",
        )
    if kind == "boxes" and box_unit is None:
        raise FormatError(
            "The pool does not say what unit its boxes have. Set its box_unit (--box-unit) first.",
            code="invalid_request",
            field="box_unit",
        )


def examples_in(export: IO[bytes]) -> Callable[[], Iterator[Example]]:
    """Several passes over the file may be under way at once."""

    def examples() -> Iterator[Example]:
        place = export.seek(0)
        while line := export.readline():
            place, row = place + len(line), from_json(line)
            # An export with conditions also has the unlabelled items that meet them.
            if row["label"] is not None:
                split = "test" if row["metadata"].get("picked_by") == "holdout" else "train"
                yield Example(row["id"], row["label"], row["data"] or {}, row["metadata"], split)
            export.seek(place)

    return examples


def write_data_set(format: str, data_set: DataSet, folder: Path) -> list[str]:
    """Fills an empty folder, and gives warnings."""
    if next(data_set.examples(), None) is None:
        raise FormatError("The pool has no labels to write.", code="no_results")
    WRITERS[format][0](data_set, folder)
    return [f"{what}: {count:,}." for what, count in data_set.losses.items() if count]
