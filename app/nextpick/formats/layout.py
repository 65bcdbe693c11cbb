"""Which column of a table holds which field."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from nextpick.formats.batch import ambiguous_file, invalid_file
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.options import NAMED_FIELDS, ReadOptions, option
from nextpick.formats.records import FIELDS
from nextpick.formats.values import UNSTORABLE, shown
from nextpick.schemas.columns import PLAIN_USES, text_parts
from nextpick.schemas.snapshots import COLUMN_TYPES

PLURALS = {"ids": "id", "labels": "label", "embeddings": "embedding"}
# With one of these, an item has something better to be known by than the table's numbers.
CONTENT = {"text", "image", "embedding", "boxes", "token_probabilities", "cell_embeddings"}
# A spreadsheet may well have a price or a date under one of these.
EVERYDAY_NAMES = ("score", "cost", "spread", "data", "metadata")
# As the literature databases and reference managers head their exports.
_TITLES = ("title", "article title", "document title", "primary title", "item title", "ti", "t1")
_ABSTRACTS = ("abstract", "abstract note", "notes abstract", "abstract text", "ab", "n2")
_OF_A_REFERENCE = {"doi", "pmid", "item doi", "journal", "source title", "publication title"}
# What pandas calls a data frame's index, once it has been through a file.
INDEX_NAMES = ("unnamed: ", "__index_level_")
# What our own exports say of each label. It tells nothing of the item, or gives the label away.
PROVENANCE = {"annotator", "votes", "labelled_at", "round", "picked_by", "strategy", "source", "split"}
PROVENANCE |= {"prediction", "confidence", "decided_by", "label_confidence", "label_disputed"}
_ID_WORDS = {"id", "uid", "uuid", "guid", "idx", "rowid", "rownames", "serial"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "key", "index", "row", "ticket", "code", "ref", "#"}


@dataclass(frozen=True)
class Layout:
    names: list[str]
    fields: dict[str, int]
    others: list[int]
    """Columns that become metadata, unless they are features."""
    candidates: list[int]
    """Those of `others` that may be features."""
    chosen: bool
    """The caller named the candidates."""
    visible: list[int]
    """Those of `others` that annotators see, if there are features."""
    joined: list[int]
    """Where several columns make up the text. They are also kept one by one, as metadata."""
    no_numbers: frozenset[str]
    """The folded names of the columns that the pool knows, and does not read as numbers."""
    options: ReadOptions

    @property
    def headings(self) -> dict[str, str | None]:
        fields = {index: field for field, index in self.fields.items()}
        fields |= dict.fromkeys(self.joined, "text")
        headings = {name: fields.get(index) for index, name in enumerate(self.names)}
        return in_joined_order(headings, [self.names[index] for index in self.joined])

    def without(self, fields: Collection[str]) -> "Layout":
        """The same layout, in which these fields' columns are only metadata."""
        kept = {field: index for field, index in self.fields.items() if field not in fields}
        return replace(
            self, fields=kept, others=sorted([*self.others, *map(self.fields.__getitem__, fields)])
        )


@lru_cache(2**15)
def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def name_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|#", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold())


def is_id_name(name: str, *, surely: bool = False) -> bool:
    """`PassengerId` surely names an id. `Ticket No` only may, since `Room number` looks the same."""
    words = name_words(name)
    return bool(words) and (
        words[-1] in _ID_WORDS or words[0] in _ID_WORDS or (not surely and words[-1] in _COUNTER_WORDS)
    )


def column_types(text: str | None) -> dict[str, str]:
    """To a reader, a column that is only shown is like one that is ignored."""
    return {name: "ignore" if kind == "shown" else kind for name, kind in asked_types(text).items()}


def asked_types(text: str | None) -> dict[str, str]:
    types = {}
    for entry in re.finditer(r"([^:]*|.*?):\s*+(\w*+)\s*+(,|$)|.+", text or "", re.DOTALL):
        if entry[2] not in COLUMN_TYPES:
            raise invalid_file(
                f"Set {option('column_types')} to NAME:TYPE with commas between, not {shown(entry[0])}. "
                f"The types are {', '.join(COLUMN_TYPES)}."
            )
        types[entry[1]] = entry[2]
    return types


def split_names(given: str, names: Collection[str]) -> list[str]:
    """Splits an option at its commas, except those that are part of one of `names`."""
    pieces, found = given.split(","), []
    whole = {folded(name) for name in names if "," in name}
    widths = sorted({name.count(",") + 1 for name in whole}, reverse=True)
    while pieces:
        width = next((n for n in widths if folded(",".join(pieces[:n])) in whole), 1)
        found.append(",".join(pieces[:width]).strip())
        del pieces[:width]
    return found


def following_pool(names: Collection[str], options: ReadOptions) -> ReadOptions:
    """The options for a file of these columns, completed with the fields that the pool has settled."""
    if not options.pool_columns:
        return options
    named = [part for given in options.named_columns().values() for part in split_names(given, names)]
    asked = {*map(folded, [*named, *_feature_names(names, options), *column_types(options.column_types)])}
    free = {*map(folded, names)} - asked
    columns = [column for column in options.pool_columns if folded(column.name) in free]
    settled = {f"{c.use}_column": c.name for c in reversed(columns) if c.use in NAMED_FIELDS}
    others = [column.name for column in columns if column.use == "text" and folded(column.name) != "text"]
    if parts := text_parts(columns) or others:
        # An abstract that comes later joins its title.
        usual, known = text_columns(names, options), {folded(c.name) for c in options.pool_columns}
        grown = {folded(name) for name in usual if folded(name) not in known} | {*map(folded, parts)}
        settled["text_column"] = ",".join(usual if {*map(folded, usual)} == grown else parts)
    return replace(options, **{key: name for key, name in settled.items() if getattr(options, key) is None})  # type: ignore[arg-type]


def no_fields(options: ReadOptions) -> set[str]:
    """The folded names of the columns that are not the field that they are named like."""
    settled = [c.name for c in options.pool_columns if c.use in PLAIN_USES and c.code == "chosen"]
    return {*map(folded, [*column_types(options.column_types), *settled])} - {"text"}


def text_columns(names: Collection[str], options: ReadOptions) -> list[str]:
    """The columns that the caller names. Without them or a column `text`, a paper's title and abstract."""
    if (given := options.text_column) is not None:
        return split_names(given, names)
    taken = {*map(folded, [*options.named_columns().values(), *_feature_names(names, options)])}
    taken |= {*map(folded, column_types(options.column_types))}
    taken |= {folded(column.name) for column in options.pool_columns if column.use in PLAIN_USES} - {"text"}
    free = {folded(name.replace("_", " ")): name for name in names if folded(name) not in taken}
    title, abstract = ([free[name] for name in usual if name in free][:1] for usual in (_TITLES, _ABSTRACTS))
    # Alone, a title may be a person's, and a table of baseball has a column AB.
    sure = "abstract" in free or (title and (abstract or _OF_A_REFERENCE & free.keys()))
    return title + abstract if sure and "text" not in free and "text" not in taken else []


def joined_text(parts: Iterable[Any]) -> str | None:
    texts = ("; ".join(map(str, part)) if isinstance(part, list) else part for part in parts)
    # Python writes a gap as NaN, which does not equal itself.
    filled = (str(text).strip() for text in texts if text is not None and text == text)
    return "\n\n".join(filter(None, filled)) or None


def in_joined_order(headings: dict[str, str | None], texts: list[str]) -> dict[str, str | None]:
    """The same headings, with the parts of the text in the order in which they are joined."""
    order = {folded(name): place for place, name in enumerate(texts)}
    parts = iter(sorted((name for name in headings if folded(name) in order), key=lambda n: order[folded(n)]))
    return {next(parts) if folded(name) in order else name: field for name, field in headings.items()}


def ambiguous_fields(fields: Collection[str]) -> list[str]:
    """Beside a text or an image alone, a column of an everyday name is a field only if all its cells fit."""
    raw = {"text", "image"} & {*fields} and {*fields} <= {"id", "label", "text", "image", *EVERYDAY_NAMES}
    return [field for field in EVERYDAY_NAMES if raw and field in fields]


def fits_field(field: str, value: Any) -> bool:
    if field in ("data", "metadata"):
        return isinstance(value, dict)
    if type(value) not in (int, float):
        return False
    return bool(abs(value) < 3e38 and {"cost": value > 0, "spread": value >= 0}.get(field, True))


def known_names(options: ReadOptions) -> set[str]:
    named = [*options.named_columns().values(), *text_columns((), options), *_feature_names((), options)]
    named += [column.name for column in options.pool_columns if column.use in NAMED_FIELDS]
    return {*FIELDS, *PLURALS, "abstract", *map(folded, named)}


def find_layout(header: Sequence[str], options: ReadOptions, limits: Limits) -> Layout:
    check_limit(len(header), limits.dimensions + len(FIELDS), "columns")
    names = [" ".join(name.split()) or f"column {index + 1}" for index, name in enumerate(header)]
    names = _distinct(names, options, limits)
    options = following_pool(names, options)
    positions = {folded(name): index for index, name in enumerate(names)}

    def position(name: str, setting: str) -> int:
        if folded(name) not in positions:
            raise invalid_file(
                f"There is no column {shown(name)}, which {option(setting)} names. {_listing(names)}"
            )
        return positions[folded(name)]

    named = options.named_columns()
    fields = {field: position(named[field], f"{field}_column") for field in named if field != "text"}
    texts = [position(name, "text_column") for name in text_columns(names, options)]
    fields |= {"text": texts[0]} if texts else {}
    features = [position(name, "feature_columns") for name in _feature_names(names, options)]
    types = {
        position(name, "column_types"): kind for name, kind in column_types(options.column_types).items()
    }
    ignored = [positions[name] for name in no_fields(options) & positions.keys()]
    taken = {*fields.values(), *texts, *features, *ignored}
    for name, field in ({field: field for field in FIELDS} | PLURALS).items():
        if name in positions and positions[name] not in taken:
            fields.setdefault(field, positions[name])
    if "id" not in fields and not options.number_rows:
        raise ambiguous_file(
            f"There is no column 'id'. Name it with {option('id_column')}, or set {option('number_rows')}. "
            f"{_listing(names)}",
            field="id",
        )
    for index in (types.keys() & fields.values()) - {fields.get("text")}:
        raise invalid_file(
            f"The column {shown(names[index])} is a field, so {option('column_types')} cannot apply to it."
        )
    # Beside a text, to give a column a type is to name it.
    typed = [index for index, kind in types.items() if kind != "ignore" and index not in fields.values()]
    chosen = options.feature_columns is not None or bool(typed and CONTENT & fields.keys())
    if chosen:
        features = list(dict.fromkeys(features + typed))
    if features and "embedding" in fields:
        raise ambiguous_file(f"The file has embeddings, so {option('feature_columns')} cannot apply.")
    others = [index for index in range(len(names)) if index not in fields.values() and index not in texts]
    visible = features
    if not CONTENT & fields.keys():
        headed = [i for i in others if header[i].strip() and not folded(header[i]).startswith(INDEX_NAMES)]
        if positions.keys() >= {"votes", "labelled_at", "picked_by"}:
            headed = [index for index in headed if folded(names[index]) not in PROVENANCE]
        visible = sorted({*headed, *features, *typed})
    candidates, joined = features if chosen else visible, texts if len(texts) > 1 else []
    settled = {folded(column.name) for column in options.pool_columns if column.use != "number"}
    no_numbers = frozenset(settled.difference(folded(names[index]) for index in features))
    return Layout(names, fields, others, candidates, chosen, visible, joined, no_numbers, options)


def _feature_names(names: Collection[str], options: ReadOptions) -> list[str]:
    if options.feature_columns is None or options.feature_columns == "none":
        return []
    return list(dict.fromkeys(split_names(options.feature_columns, names)))


def _distinct(names: list[str], options: ReadOptions, limits: Limits) -> list[str]:
    """A name that is repeated gets a number, unless it matters which column it means."""
    for name in names:
        check_limit(len(name), limits.data_bytes, "characters in a column's name")
        if UNSTORABLE.search(name):
            raise invalid_file(
                f"The column name {shown(name)} holds a NUL character. "
                f"If the file is UTF-16, set {option('encoding')}."
            )
    counts, seen, distinct = Counter(map(folded, names)), Counter[str](), []
    # Jira repeats this heading for each of an issue's tags, and none of them is the label.
    if counts["labels"] > 1 and folded(options.label_column or "") != "labels":
        numbers = iter(range(1, len(names) + 1))
        names = [f"{name} ({next(numbers)})" if folded(name) == "labels" else name for name in names]
        counts = Counter(map(folded, names))
    for name in known_names(options).difference(EVERYDAY_NAMES, ["abstract"]):
        if counts[name] > 1:
            raise ambiguous_file(
                f"{counts[name]} columns are named {shown(name)}. Rename all but one, "
                f"or point to the real header with {option('header_row')}."
            )
    for name in names:
        own, key = name, folded(name)
        seen[key] += 1
        while seen[key] > 1 and folded(own := f"{name} ({seen[key]})") in counts:
            seen[key] += 1
        distinct.append(own)
    return distinct


def _listing(names: list[str]) -> str:
    return f"The columns are {', '.join(map(shown, names[:12]))}{', ...' if len(names) > 12 else '.'}"
