"""A file of classes, with or without their descriptions."""

from pathlib import Path
from typing import Any

from nextpick.formats.batch import invalid_file
from nextpick.formats.layout import folded
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file
from nextpick.formats.source import GZIP_ERRORS, Source, suffix_of
from nextpick.formats.values import checked_classes, shown

_NAMES = ("class", "name", "label", "intent", "category", "text")
_DESCRIPTIONS = ("description", "definition", "meaning")


def read_classes(path: Path) -> dict[str, str | None]:
    """Each class with its description, in the file's order."""
    source, suffix = Source(path), suffix_of(path.name)
    try:
        if suffix in (".json", ".yaml", ".yml"):
            pairs = _of_document(source.json() if suffix == ".json" else source.yaml())
        elif suffix in (".txt", ".names"):
            pairs = [line.strip().partition("\t")[::2] for line in source.lines() if line.strip()]
            if len(pairs) == 1 and not pairs[0][1]:
                pairs = [(name, None) for name in pairs[0][0].split(",") if name.strip()]
        else:
            pairs = _of_table(path)
    except UnicodeError:
        raise invalid_file(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except GZIP_ERRORS:
        raise invalid_file(f"{path.name} is truncated or corrupt.") from None
    if not pairs:
        raise invalid_file(f"{path.name} names no classes.")
    names = checked_classes([n.strip() if isinstance(n, str) else n for n, _ in pairs], DEFAULT_LIMITS)
    return {name: str(text or "").strip() or None for name, (_, text) in zip(names, pairs, strict=True)}


def _of_document(document: Any) -> list[tuple[Any, Any]]:
    for key in ("names", "classes", "categories", "labels", "id2label"):
        if isinstance(document, dict) and isinstance(document.get(key), list | dict):
            document = document[key]
    if isinstance(document, dict):
        if all(str(key).isdecimal() for key in document):
            return [(document[key], None) for key in sorted(document, key=int)]
        if all(type(number) is int for number in document.values()):
            return [(name, None) for name in sorted(document, key=document.__getitem__)]
        return list(document.items())
    if not isinstance(document, list):
        raise invalid_file(f"Classes are a list or a mapping, not {shown(document)}.")
    return [_pair(entry) if isinstance(entry, dict) else (entry, None) for entry in document]


def _of_table(path: Path) -> list[tuple[Any, Any]]:
    header_row = None if suffix_of(path.name) == ".jsonl" else 1
    options = ReadOptions(number_rows=True, feature_columns="none", header_row=header_row)
    rows = (row for batch in read_file(path, None, options) for row in batch.records())
    return [_pair({"label": label} | data | cells) for _, label, data, cells in rows]


def _pair(entry: dict[str, Any]) -> tuple[Any, Any]:
    cells = {folded(str(key)): value for key, value in entry.items() if value is not None}
    names, texts = ([cells[key] for key in keys if key in cells] for keys in (_NAMES, _DESCRIPTIONS))
    if not names:
        raise invalid_file(
            f"A table of classes starts with the header 'class', and maybe 'description', not "
            f"{shown(list(cells))}. A list with no header is read from a .txt file."
        )
    return names[0], next(iter(texts), None)
