"""What must not be taken at face value in a file that nextpick exported."""

from dataclasses import replace

from nextpick.formats.batch import Batch
from nextpick.formats.label_cells import respelled, unlikely_classes

_WARNING = (
    "The file is an export with machine labels, which were left out so that no model learns from them. "
    "Remove its column source to take them as people's."
)


def is_own_export(batch: Batch) -> bool:
    return any(cells and cells.keys() >= {"votes", "labelled_at"} for cells in batch.metadata or ())


def as_exported(batch: Batch) -> Batch:
    """Labels that were classes in the pool that they came from stay classes, however they look."""
    batch = _without_machine_labels(batch)
    if batch.labels and not batch.label_classes and not batch.settings and is_own_export(batch):
        names = {label for label in batch.labels if isinstance(label, str) and not label.startswith("[")}
        if any(map(str.isalpha, "".join(names))) and (respelled(names, ()) or unlikely_classes(names)):
            return replace(batch, label_classes=sorted(names))
    return batch


def _without_machine_labels(batch: Batch) -> Batch:
    if batch.labels is None or batch.metadata is None:
        return batch
    by_machine = [
        bool(cells and cells.get("source") == "machine" and cells.get("votes") in (0, "0"))
        for cells in batch.metadata
    ]
    if not any(by_machine):
        return batch
    labels = [None if machine else label for machine, label in zip(by_machine, batch.labels, strict=True)]
    return replace(batch, labels=labels, warnings=[*batch.warnings, _WARNING])
