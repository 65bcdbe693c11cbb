"""Finds the annotation files in a folder of images, and the image that each is about."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from nextpick.formats.annotations import voc, yolo
from nextpick.formats.annotations.coco import coco_annotations, is_annotation_file
from nextpick.formats.annotations.drawn import Annotations, Drawn, annotated_batches, upright
from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.images import file_names, image_names
from nextpick.formats.label_cells import respelled
from nextpick.formats.options import option
from nextpick.formats.source import Source, first_bytes, is_gzipped, suffix_of
from nextpick.images import Size, measure

_SUFFIXES = tuple(
    suffix + packed
    for suffix in (".json", ".xml", ".txt", ".yaml", ".yml", ".names", ".labels")
    for packed in ("", ".gz")
)


class ImageIndex:
    """Annotation files name an image by its stem or by part of its path."""

    def __init__(self, names: list[str]) -> None:
        self._by_stem: dict[str, list[PurePosixPath]] = {}
        for path in map(PurePosixPath, names):
            self._by_stem.setdefault(path.stem, []).append(path)

    def find(self, name: str, near: str = "") -> str | None:
        """If several images fit, it takes the one whose path is most like the name, and then like `near`."""
        wanted = PurePosixPath(name.replace("\\", "/"))
        words = {*PurePosixPath(near).parts, *PurePosixPath(near).stem.split("_")}
        fits = {
            path: (
                path.name == wanted.name,
                len({*path.parts} & {*wanted.parts}),
                len({*path.parts} & words),
                -len(path.parts),
                # A PNG file beside a photograph is its mask.
                path.suffix.lower() != ".png",
            )
            for path in self._by_stem.get(wanted.stem, ())
        }
        top = max(fits.values(), default=None)
        best = [str(path) for path, fit in fits.items() if fit == top]
        if len(best) > 1:
            raise ambiguous_file(f"{name!r} could mean {best[0]!r} or {best[1]!r}.")
        return next(iter(best), None)


def format_of_folder(path: Path) -> str:
    names = list(file_names(path.resolve(), _SUFFIXES))
    return next((kind for kind in _TESTS if any(_is(kind, path, name) for name in names)), "images")


def unread_note(path: Path) -> list[str]:
    """For a folder in which no annotations were found."""
    names = sorted(file_names(path.resolve(), (".json", ".jsonl", ".xml", ".csv", ".tsv", ".xlsx", ".gz")))
    return [
        f"Files that are not COCO, VOC or YOLO, and were not read: {len(names):,}, such as {name!r}. "
        f"If a table lists the images, upload that, with {option('image_column')}."
        for name in names[:1]
    ]


def _is_coco(path: Path) -> bool:
    if is_gzipped(path):
        start = first_bytes(path, 2**20)
        return b'"file_name"' in start or (b'"annotations"' in start and b'"image_id"' in start)
    # A list of categories stands at the file's start or at its end.
    with path.open("rb") as file:
        start = file.read(2**16)
        file.seek(max(path.stat().st_size - 2**20, 0))
        both = start + file.read()
    return b'"categories"' in both and (b'"file_name"' in both or b'"image_id"' in both)


_TESTS = {"coco": (".json", _is_coco), "voc": (".xml", voc.is_voc), "yolo": (".txt", yolo.is_yolo)}


def _is(kind: str, root: Path, name: str) -> bool:
    suffix, test = _TESTS[kind]
    return suffix_of(name) == suffix and test(root / name)


def read_folder(kind: str, folder: Source) -> Iterator[Batch]:
    if not folder.path.is_dir():
        raise invalid_file(f"For {kind}, give the folder of the images and their files.")
    root = folder.path.resolve()
    # VOC keeps masks in these, under the names of its images.
    masks = re.compile("Segmentation(Class|Object)/")
    names = [name for name in image_names(root, folder.limits) if not masks.search(name)]
    index, matched = ImageIndex(names), {}
    sources: dict[str, str] = {}
    classes, warnings, lost, resized = [], [], [], []
    for source, found in _files(kind, folder.at(root), index):
        classes += found.classes
        warnings += found.warnings
        for drawn in found.images:
            name = None if kind == "coco" else index.find(source.removesuffix(".gz"))
            name = name or index.find(drawn.image, source)
            if name is None:
                lost.append(drawn.image or source)
                continue
            if name in sources:
                advice = f" Name one with {option('coco_annotations')}." if kind == "coco" else ""
                raise ambiguous_file(f"Both {sources[name]} and {source} annotate {name}.{advice}")
            with (root / name).open("rb") as file:
                size = measure(file)
            if not (size or drawn.size or drawn.unit == "pixels"):
                raise FormatError(f"{name} is damaged, so its boxes have no size.", item=name, field="image")
            if size and drawn.size:
                drawn = _as_shown(drawn, size, root, name)
            resized += [name] * bool(size and drawn.size and size != drawn.size)
            sources[name], matched[name] = source, replace(drawn, size=drawn.size or size)
    if not matched:
        raise invalid_file(
            f"The folder has no {kind} annotations of its images. For the images alone, "
            f"set {option('format')} to images."
        )
    if lost:
        warnings.append(f"Annotations whose image is missing: {len(lost):,}, such as {lost[0]!r}.")
    if resized:
        warnings.append(
            f"Images of another size than their annotations say: {len(resized):,}, such as {resized[0]!r}. "
            "Their boxes are stretched to fit."
        )
    items: list[tuple[dict[str, str], Drawn | None]]
    items = [({"id": name, "image": str(root / name)}, matched.get(name)) for name in names]
    boxes = [box for drawn in matched.values() for box in drawn.boxes or ()]
    spellings = respelled((box["label"] for box in boxes), classes)
    for box in boxes:
        box["label"] = spellings.get(box["label"], box["label"])
    classes += sorted({box["label"] for box in boxes})
    return annotated_batches(items, Annotations([], classes, warnings), folder)


def _as_shown(drawn: Drawn, size: Size, root: Path, name: str) -> Drawn:
    """Some tools draw on the pixels as they are stored, and give that frame's size."""
    from PIL import ExifTags, Image

    assert drawn.size is not None
    if (drawn.size[0] - drawn.size[1]) * (size[0] - size[1]) >= 0:
        return drawn
    with Image.open(root / name) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        return upright(drawn, orientation)
    if drawn.boxes and drawn.size == size[::-1]:
        raise FormatError(
            f"{name} is {size[0]} by {size[1]} pixels, and its annotation says {size[1]} by {size[0]}. "
            "It was turned after its boxes were drawn. Turn it back, or correct the annotation.",
            item=name,
            field="label",
        )
    return drawn


def _files(kind: str, folder: Source, index: ImageIndex) -> Iterator[tuple[str, Annotations]]:
    root, given = folder.path, folder.options.coco_annotations
    names = sorted(file_names(root, _SUFFIXES))
    if kind == "coco":
        for name in [str(Path(given).absolute())] if given else (n for n in names if _is(kind, root, n)):
            if is_annotation_file(document := folder.at(root / name).json()):
                yield name, coco_annotations(document, folder)
    elif kind == "voc":
        for name in names:
            # An empty one is what a failed save leaves.
            if _is(kind, root, name) or (name.endswith(".xml") and not (root / name).stat().st_size):
                yield name, Annotations([voc.read_voc_file(folder.at(root / name))], [], [])
    else:
        legends = yolo.find_legends((root / name for name in names), folder)
        classes = [name for legend in legends.values() for name in (legend.names or {}).values()]
        unnamed = [] if legends else ["No data.yaml or classes.txt names the classes, so they are numbers."]
        yield "", Annotations([], classes, unnamed)
        for name in names:
            if suffix_of(name) == ".txt" and (index.find(name.removesuffix(".gz")) or _is(kind, root, name)):
                legend = yolo.legend_of(root / name, legends)
                yield name, Annotations([yolo.read_yolo_file(folder.at(root / name), legend)], [], [])
