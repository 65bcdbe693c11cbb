"""A sentence as the lists `tokens` and `ner_tags`, as Hugging Face data sets have it."""

from collections.abc import Collection, Iterator

from nextpick.formats.batch import FormatError
from nextpick.formats.bio import sentence
from nextpick.formats.objects import Record
from nextpick.formats.options import ReadOptions
from nextpick.formats.records import FIELDS
from nextpick.formats.tools.answer import Answer, rest

_TAGS = ("ner_tags", "tags", "labels")


def recognises(record: Record) -> bool:
    tokens = record.get("tokens")
    words = isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)
    return words and record.keys().isdisjoint({*FIELDS} - {"id"})


def tag_column(names: Collection[str], options: ReadOptions) -> str | None:
    return options.label_column or next((key for key in _TAGS if key in names), None)


def answers(record: Record, options: ReadOptions) -> Iterator[Answer]:
    key = tag_column(record, options)
    tokens, tags = record["tokens"], record.get(key or "")
    if tags is not None and (len(tags) != len(tokens) or not all(isinstance(tag, str) for tag in tags)):
        raise FormatError(f"{key} must give each token a tag by name, such as O or B-PER.", field="label")
    item: Record = {"id": record.get("id")} | sentence(tokens, tags)
    item["metadata"] |= rest(record, "id", "tokens", key) or {}
    yield Answer(item, item.pop("label"), task="tokens")
