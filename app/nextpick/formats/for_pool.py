"""Reads a file as its pool's columns say. For a pool that has none yet, it proposes the text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.column_kinds import likely_text, use_of
from nextpick.formats.layout import asked_types, folded, split_names
from nextpick.formats.limits import DEFAULT_LIMITS, Limits
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file
from nextpick.schemas.columns import ColumnUse

_MOST_DAMAGED_COLUMNS = 5


def read_for_pool(
    path: Path,
    format: str | None,
    options: ReadOptions,
    columns: Sequence[ColumnUse],
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Batch]:
    def read(**more: str) -> Iterator[Batch]:
        own = replace(options, number_rows=True, rows_once=True, pool_columns=tuple(columns), **more)  # type: ignore[arg-type]
        return read_file(path, format, own, limits)

    is_open = (
        options.find_text and not columns and options.text_column is None and options.feature_columns is None
    )
    batches, proposed = _with_proposal(read, options) if is_open else (read(), [])
    # With either of these the caller says that an item goes by its place in the file.
    by_place = options.number_rows or bool(options.id_prefix)
    for batch in batches:
        if not batch.relayed:
            choices = dict.fromkeys(map(folded, proposed), "proposed") | _choices(batch, options)
            numbered = batch.numbered and not by_place
            batch = replace(batch, choices=choices, numbered=numbered, unlabelled=options.unlabelled)
        yield batch


def _with_proposal(
    read: Callable[..., Iterator[Batch]], options: ReadOptions
) -> tuple[Iterator[Batch], list[str]]:
    """A damaged number refuses a table, but is no fault in a column beside a text."""
    types, refusals = list(filter(None, [options.column_types])), list[FormatError]()
    while True:
        batches = read(column_types=",".join(types) or None)
        try:
            first = next(batches, None)
            break
        except FormatError as error:
            refusals.append(error)
            if error.code != "ambiguous_file" or not error.field or len(refusals) > _MOST_DAMAGED_COLUMNS:
                raise refusals[0] from None
            types.append(f"{error.field}:category")
    if first and first.table and not first.relayed and (texts := likely_text(first.table)):
        return read(text_column=",".join(texts)), texts
    if refusals:
        raise refusals[0]
    return chain([first] if first else [], batches), []


def _choices(batch: Batch, options: ReadOptions) -> dict[str, str]:
    names = batch.headings.keys()
    choices = {}
    if options.feature_columns is not None:
        choices = {folded(name): "no_feature" for name, field in batch.headings.items() if field is None}
        choices |= dict.fromkeys(map(folded, split_names(options.feature_columns, names)), "feature")
    choices |= {folded(name): use_of(kind) for name, kind in asked_types(options.column_types).items()}
    for field, given in options.named_columns().items():
        choices |= dict.fromkeys(map(folded, split_names(given, names)), field)
    return choices
