"""The box head of a pool of images, or the pretrained detector in its place."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nextpick.embedders.files import ModelFiles
from nextpick.formats.boxes import extent
from nextpick.images import Size, UnusableImage, decode_image, image_size
from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Numbers
from nextpick_server.tasks.task import Label
from nextpick_worker.data.labels import as_box
from nextpick_worker.data.readings import Readings
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.heads.base import Guess, Head, model_files, read_labelled, training_rows
from nextpick_worker.models.embedders.encoding import value_of
from nextpick_worker.models.embedders.sources import image_bytes
from nextpick_worker.models.heads import box_head, loading
from nextpick_worker.models.heads.box_head import Detections, Objects
from nextpick_worker.models.heads.names import matching_class

if TYPE_CHECKING:
    from PIL.Image import Image

ROUND_IMAGES = 128
PROPOSED = 0.4
_PAGE = 16


@dataclass(frozen=True)
class Picture:
    values: NDArray[Any]
    """Its patches' vectors, or a detector's boxes."""
    size: Size
    """The size of the original image."""

    @property
    def nbytes(self) -> int:
        return self.values.nbytes


def load_head(run: Run) -> Head | None:
    """Without a pretrained detector, None until a label has a box."""
    rows, settings, labels = training_rows(run), run.pool.settings, run.reader.labels
    has_boxes = any(labels.by_row[row] for row in rows.tolist())
    if not (has_boxes or settings.pretrained_model) or (files := model_files(run, "image")) is None:
        return None
    if settings.pretrained_model:
        return _pretrained(run, files)
    readings = _readings(run, files, loading.patch_encoder(files, run.settings.embedder_code).read)
    pictures = read_labelled(readings, rows, rounds=1)
    objects = [_objects(run, labels.by_row[row], picture) for row, picture in pictures.items()]
    corners = np.concatenate([np.zeros((0, 4)), *(each.corners for each in objects)])
    if not len(corners):
        return None
    if settings.box_unit is None and not 0.01 < corners.max() < 1.1:
        raise SelectionError("The labelled boxes are not in the images' pixels. Set the pool's box_unit.")
    with run.monitor.phase("train"):
        grids = [picture.values for picture in pictures.values()]
        network = box_head.train(
            grids, objects, len(run.pool.classes), settings.seed, run.monitor, run.device
        )

    def guess(some: Sequence[Picture]) -> list[Guess]:
        found = box_head.detect(network, [picture.values for picture in some])
        return [_guess(run, *pair, nested=False) for pair in zip(some, found, strict=True)]

    return Head("head", readings, guess)


def _pretrained(run: Run, files: ModelFiles) -> Head:
    detector, classes = loading.detector(files, run.settings.embedder_code), run.pool.classes
    ours = {theirs: matching_class(name, classes) for theirs, name in detector.names.items()}
    if all(index is None for index in ours.values()):
        some = ", ".join(list(dict.fromkeys(detector.names.values()))[:10])
        raise SelectionError(f"The pool has none of the classes of {files.name!r}, such as {some}.")
    if unknown := [name for index, name in enumerate(classes) if index not in ours.values()]:
        run.warnings.append(
            f"{files.name!r} knows no {unknown[0]!r}, and lacks {len(unknown):,} of the classes."
        )

    def guess(picture: Picture) -> Guess:
        rows = picture.values[[ours.get(int(theirs)) is not None for theirs in picture.values[:, 5]]]
        probabilities = np.zeros((len(rows), len(classes)), np.float32)
        for own, (*_, score, theirs) in zip(probabilities, rows, strict=True):
            own[ours[int(theirs)]] = score
        return _guess(run, picture, Detections(rows[:, :4], probabilities), nested=True)

    readings = _readings(run, (files, "detector"), detector.read)
    return Head("pretrained", readings, lambda some: [*map(guess, some)])


def _guess(run: Run, picture: Picture, found: Detections, *, nested: bool) -> Guess:
    """`nested` says whether a box in or around another of its class is proposed."""
    outputs = {"box_probabilities": found.probabilities}
    if found.embeddings is not None:
        outputs["box_embeddings"] = found.embeddings
    corners = (found.corners * _whole(run, picture)).round(4)
    boxes = np.hstack([corners[:, :2], (corners[:, 2:] - corners[:, :2]).round(4)])
    shown = (found.probabilities.max(1) >= PROPOSED) & (boxes[:, 2:].min(1) > 0)
    if not nested:
        shown &= ~box_head.are_nested(found)
    proposal = [
        as_box(box)
        | {"label": run.pool.classes[chances.argmax()], "confidence": round(float(chances.max()), 4)}
        for box, chances in zip(boxes[shown].tolist(), found.probabilities[shown], strict=True)
    ]
    return Guess(outputs, proposal)


def _readings(
    run: Run, network: Hashable, read: Callable[[Iterable["Image"], str], Iterable[NDArray[Any]]]
) -> Readings[Picture]:
    def compute(data: Sequence[Any]) -> list[Picture | None]:
        sizes: dict[int, Size] = {}

        def images() -> Iterator["Image"]:
            """One at a time, since a decoded photograph is large."""
            for at, one in enumerate(data):
                run.monitor.tick()
                if (image := _image(run, one)) is not None:
                    sizes[at] = image_size(one) or image.size
                    yield image

        values = list(read(images(), run.embedder_device))
        pictures = dict(zip(sizes, map(Picture, values, sizes.values()), strict=True))
        return [pictures.get(at) for at in range(len(data))]

    return Readings(run, network, compute, lambda _: 1 / ROUND_IMAGES, _PAGE)


def _image(run: Run, data: Any) -> "Image | None":
    if (reference := value_of(data, "image")) is not None:
        with suppress(UnusableImage):
            return decode_image(image_bytes(reference, run.settings), run.settings.max_image_pixels)
    return None


def _whole(run: Run, picture: Picture) -> Numbers:
    """What a box's corners in fractions are multiplied by to give the pool's unit."""
    return np.tile(np.array(extent(run.pool.settings.box_unit or "pixels", picture.size), np.float64), 2)


def _objects(run: Run, label: Label, picture: Picture) -> Objects:
    corners = [(box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]) for box in label]
    fractions = (np.reshape(corners, (-1, 4)) / _whole(run, picture)).clip(-1, 2).astype(np.float32)
    return Objects(fractions, np.array([run.pool.classes.index(box["label"]) for box in label], np.int64))
