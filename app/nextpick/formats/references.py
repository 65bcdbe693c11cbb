"""RIS, in which reference managers and literature databases export titles and abstracts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.objects import Record, read_records
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.text import read_lines
from nextpick.formats.values import shown

START = re.compile(r"TY  -")
# Joined files have a byte order mark before each part, and pasted ones other spaces and dashes.
_TAG = re.compile(r"^\ufeff?([A-Z][A-Z0-9])\s\s[-–]\s?")
_SCREENED = {"ASReview_relevant": "1", "ASReview_irrelevant": "0"}


def read_ris(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    import rispy

    check_limit(path.stat().st_size, limits.block_bytes, "bytes for one RIS file")
    lines = [_TAG.sub(r"\1  - ", line.rstrip()) for line in read_lines(path, options, limits)]
    entries = rispy.loads("\n".join(lines))
    if len(entries) != (begun := sum(bool(START.match(line)) for line in lines)) or not entries:
        raise FormatError(
            f"The file is truncated or not RIS: {begun:,} references open with 'TY  -', "
            f"and {len(entries):,} end with 'ER  -'.",
            code="invalid_file",
        )
    for field in ("id", "label", "text"):
        name = options.named_columns().get(field)
        if name and not any(name in entry for entry in entries):
            known = ", ".join(sorted({key for entry in entries for key in entry}))
            raise FormatError(
                f"No reference has {shown(name)}, which {option(f'{field}_column')} names, only {known}.",
                code="invalid_file",
            )
    ids = [entry.get(options.id_column or "id") for entry in entries]
    if options.id_column and None in ids:
        raise FormatError(f"Reference {ids.index(None) + 1} has no {options.id_column}.", field="id_column")
    if not options.id_column and (None in ids or len(set(ids)) < len(ids)):
        ids = [None] * len(ids)
    records = [{"id": item} | _record(entry, options) for item, entry in zip(ids, entries, strict=True)]
    empty = sum(record["text"] is None for record in records)
    warnings = [f"References with neither a title nor an abstract: {empty:,}."] if empty else []
    for batch in read_records(records, options, limits):
        yield replace(batch, warnings=warnings)


def _record(entry: dict[str, Any], options: ReadOptions) -> Record:
    parts = [
        entry.get("title", entry.get("primary_title")),
        entry.get("abstract", entry.get("notes_abstract")),
    ]
    if options.text_column:
        parts = [entry.get(options.text_column)]
    screened = [_SCREENED[note] for note in entry.get("notes", ()) if note in _SCREENED]
    return {
        "text": "\n\n".join(map(str, filter(None, parts))) or None,
        "label": entry.get(options.label_column) if options.label_column else next(iter(screened), None),
        "metadata": {
            key: value for key, value in entry.items() if key not in ("id", "abstract", "unknown_tag")
        },
    }
