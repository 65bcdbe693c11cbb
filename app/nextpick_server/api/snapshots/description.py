"""How a file, or a correction, changes the description of a pool's columns."""

from collections.abc import Iterable, Mapping, Sequence

from nextpick.formats.batch import Batch
from nextpick.formats.column_kinds import REASON_CODES, guess_kind, use_of
from nextpick.formats.encoding import Encoding
from nextpick.formats.layout import folded, is_id_name, text_columns
from nextpick.formats.options import DEFAULT_OPTIONS
from nextpick.schemas.columns import FEATURE_USES, PLAIN_USES, ColumnUse, features, has_content, text_parts
from nextpick_server.core.errors import Invalid

Columns = list[ColumnUse]

_LABEL_NAMES = {"class", "target", "outcome", "y", "answer", "decision", "intent", "sentiment", "included"}
_REASONS = {"chosen": "not asked for", "new": "is new to the pool", "kept": "is kept as metadata"}


def by_name(columns: Iterable[ColumnUse]) -> dict[str, ColumnUse]:
    return {folded(column.name): column for column in columns}


def column(name: str, use: str, code: str | None, reason: str | None = None) -> ColumnUse:
    found = ColumnUse(name=name, use=use, code=code)
    if use == "unused":
        found.reason = reason or _REASONS.get(code or "")
    if code == "free_text":
        found.likely = "text"
    elif use in PLAIN_USES and code != "chosen":
        found.likely = "label" if folded(name) in _LABEL_NAMES else None
        found.likely = "id" if use == "unused" and is_id_name(name) else found.likely
    return found


def after_file(before: Columns, batch: Batch) -> Columns:
    """The features of a table that nobody has chosen come later, from its encoding."""
    known, is_table = by_name(before), bool(features(before)) and not has_content(before)
    after = dict(known)
    for name, field in batch.headings.items():
        old, choice = known.get(key := folded(name)), batch.choices.get(key)
        name = old.name if old else name
        if field in ("text", "image") and is_table and choice is None:
            continue
        if field is not None:
            if old is None or old.use != field:
                code = "by_content" if choice == "proposed" else "chosen" if choice else "by_name"
                after[key] = _as_field(name, field, code, old)
        elif choice and choice in PLAIN_USES:
            after[key] = column(name, _exact(choice, old), "chosen")
        elif choice == "feature":
            use = old.use if old and old.use in FEATURE_USES else _guessed(name, batch)
            after[key] = column(name, use, "chosen")
        elif choice == "no_feature" and (old is None or old.use in FEATURE_USES):
            after[key] = column(name, "unused", "chosen" if is_table or batch.table else "kept")
        elif old is None or old.use not in PLAIN_USES:
            after[key] = column(name, "unused", "new" if is_table else "kept")
    sent = [
        folded(name) for name, field in batch.headings.items() if field == "text" and folded(name) in after
    ]
    return _with_text(list(after.values()), known, sent)


def after_correction(before: Columns, uses: Mapping[str, str]) -> Columns:
    known = by_name(before)
    after = dict(known)
    for name, use in uses.items():
        if (old := known.get(key := folded(name))) is None:
            raise Invalid("unknown_column", f"The pool has no column {name!r}.", field=name)
        if old.use not in (*PLAIN_USES, "text", "label", use) and old.code != "named_later":
            detail = f"The column {old.name!r} holds the items' {old.use}, which cannot change."
            raise Invalid("invalid_request", detail, field=name)
        if use in PLAIN_USES:
            after[key] = column(old.name, _exact(use, old), "chosen")
        elif use != old.use:
            after[key] = _as_field(old.name, use, "chosen", old)
    for use in "id", "label":
        if len(named := [folded(name) for name in uses if uses[name] == use]) > 1:
            raise Invalid("invalid_request", f"Only one column can be the {use}.", field="uses")
        for key, old in known.items():
            is_kept = old.use == "label" or old.code == "named_later"
            if named and key not in named and after[key].use == use and is_kept:
                after[key] = column(old.name, "unused", "chosen")
    return _in_order(list(after.values()), [folded(name) for name in uses if uses[name] == "text"])


def with_encoding(columns: Columns, encoding: Encoding) -> Columns:
    known = by_name(columns)
    after = {
        key: column(c.name, "unused", "kept") if c.use in FEATURE_USES else c for key, c in known.items()
    }
    for name, reason in encoding.left_out.items():
        old = known.get(folded(name))
        if old is None or old.use != "shown":
            after[folded(name)] = column(old.name if old else name, "unused", REASON_CODES[reason], reason)
    for feature in encoding.features:
        old = known.get(key := folded(feature.name))
        if old is None or old.code != "chosen" or old.use not in FEATURE_USES:
            after[key] = column(old.name if old else feature.name, use_of(feature.kind), "by_content")
        else:
            after[key] = old
    return list(after.values())


def with_placeholders(columns: Columns, names: Iterable[str], unlabelled: str | None) -> Columns:
    """The label column among `names` remembers which of its cells mean "no label"."""
    keys = set(map(folded, names)) if unlabelled is not None else set()
    marked = {"unlabelled": unlabelled}
    return [
        c.model_copy(update=marked) if c.use == "label" and folded(c.name) in keys else c for c in columns
    ]


def without_features(columns: Columns, *, keep_chosen: bool = False) -> Columns:
    dropped = {c.name for c in columns if c.use in FEATURE_USES and not (keep_chosen and c.code == "chosen")}
    return [column(c.name, "unused", "kept") if c.name in dropped else c for c in columns]


def _as_field(name: str, field: str, code: str, old: ColumnUse | None) -> ColumnUse:
    """Items keep their ids for good, so an id column that comes later only finds them by their cell.

    A label column that comes later has stored cells too.
    """
    return column(name, field, "named_later" if field in ("id", "label") and old else code)


def _exact(use: str, old: ColumnUse | None) -> str:
    return old.use if use == "date" and old and old.use.startswith("date") else use


def _guessed(name: str, batch: Batch) -> str:
    assert batch.table is not None
    sample = batch.table.sample
    place = list(map(folded, sample.schema.names)).index(folded(name))
    return use_of(guess_kind(name, sample.column(place), batch.table.count)[0])


def _with_text(after: Columns, known: Mapping[str, ColumnUse], sent: Sequence[str]) -> Columns:
    """A file that has none of the text's parts may have the text under another name."""
    parts = [key for key in map(folded, text_parts(after)) if key in known and known[key].use == "text"]
    usual = list(map(folded, text_columns([*parts, *sent], DEFAULT_OPTIONS)))
    if len(usual) > 1 and {*usual} == {*parts, *sent} and not known.keys() >= {*sent}:
        return _in_order(after, usual)
    if parts and {*parts}.isdisjoint(sent):
        return [
            column(c.name, "text", "other_name") if folded(c.name) in {*sent} - known.keys() else c
            for c in after
        ]
    return _in_order(after, sent)


def _in_order(columns: Columns, parts: Sequence[str]) -> Columns:
    """Those columns swap places among themselves."""
    known, keys = by_name(columns), iter(dict.fromkeys(parts))
    return [known[next(keys)] if key in parts else own for key, own in known.items()]
