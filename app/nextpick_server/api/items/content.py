"""Finds items by the words of their data, and by their metadata.

Both are stored as JSON text. The database sifts that text with a cheap test that lets too much through, and
the few items that pass are parsed and judged. No index is kept, so uploads cost nothing more, and a word is
found inside another, as scripts without spaces need.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.filters import matches
from nextpick_server.core.sql import is_postgres, json_text
from nextpick_server.core.tables import item_facts

_TEXT = item_facts.c.value
_PHRASE_OR_WORD = re.compile(r'"([^"]+)"|(\S+)')
_MOST_SIFTED_VALUES = 20
_WRITTEN_IN_DIGITS = 2**53


def words_in(query: str) -> list[str]:
    return list(dict.fromkeys(phrase or word for phrase, word in _PHRASE_OR_WORD.findall(query)))


def has_words(words: Sequence[str], data: Mapping[str, Any]) -> bool:
    text = "\n".join(_texts({name: value for name, value in data.items() if name != "image"})).casefold()
    return all(word.casefold() in text for word in words)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif value is not None:
        yield value if isinstance(value, str) else _written(value)


def _written(value: Any) -> str:
    return json_text(value) or "null"


def _escaped(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)


def _like(text: ColumnElement[str], pattern: str) -> ColumnElement[bool]:
    return text.like(pattern, escape="\\")


def may_have_word(conn: Connection, word: str) -> ColumnElement[bool]:
    """After the first colon, since the first field's name is in every item."""
    stored = _written(word)[1:-1]
    # Folding by a locale takes several times as long. SQLite's LIKE folds ASCII by itself.
    text = sa.func.lower(_TEXT.collate("C")) if is_postgres(conn) else _TEXT
    parts = [_escaped(c.lower()) if c.isascii() or c.lower() == c.upper() else "%" for c in stored]
    in_ascii = _like(text, f"%:%{''.join(parts)}%")
    if "%" not in parts:
        return in_ascii
    # A pattern is slower still, so it comes second.
    spelled = _in_any_case(conn, stored)
    return spelled if set(parts) == {"%"} else sa.case((in_ascii, spelled), else_=sa.false())


def _in_any_case(conn: Connection, stored: str) -> ColumnElement[bool]:
    if is_postgres(conn):
        return _TEXT.regexp_match("".join(_any_case(letter) or re.escape(letter) for letter in stored))
    pattern = "".join(
        _any_case(letter) or (f"[{letter}]" if letter in "*?[" else letter) for letter in stored
    )
    return _TEXT.op("GLOB", is_comparison=True)(f"*{pattern}*")


def _any_case(letter: str) -> str | None:
    forms = {letter, letter.lower(), letter.upper(), letter.casefold(), *("ς" if letter in "σΣ" else "")}
    return f"[{''.join(sorted(form for form in forms if len(form) == 1))}]" if len(forms) > 1 else None


def meets(conditions: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    return all(matches(metadata.get(field), condition) for field, condition in conditions.items())


def may_meet(conn: Connection, conditions: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """A test for each condition that an item without the field fails."""
    return [_may_meet(conn, field, one) for field, one in conditions.items() if not matches(None, one)]


def _may_meet(conn: Connection, field: str, condition: Any) -> ColumnElement[bool]:
    key = _written(field) + ":"
    start = _escaped(key)
    values = condition if isinstance(condition, list) else [condition]
    if isinstance(condition, dict) and (bounds := list(_within_bounds(conn, key, condition))):
        # The first may be that of an inner object.
        return sa.and_(*bounds) | _like(_TEXT, f"%{start[1:]}%{start[1:]}%")
    if isinstance(condition, dict) or len(values) > _MOST_SIFTED_VALUES:
        return _like(_TEXT, f"%{start}%")
    return sa.or_(sa.false(), *(_may_equal(start, _escaped(_beginning(value))) for value in values))


def _within_bounds(conn: Connection, key: str, condition: Mapping[str, Any]) -> Iterator[ColumnElement[bool]]:
    """Only for numbers, since Postgres would order texts by its locale."""
    # Such a key's opening quotation mark could be taken for the closing one of a string.
    if key[1] in ",:]}":
        return
    kind = sa.Numeric if is_postgres(conn) else sa.Double
    for name, sign in (("gt", ">="), ("gte", ">="), ("lt", "<="), ("lte", "<=")):
        if type(bound := condition.get(name)) in (int, float):
            number = sa.cast(_number_after(conn, key), kind)
            yield number.op(sign, is_comparison=True)(sa.cast(sa.literal(_written(bound)), kind))


def _number_after(conn: Connection, key: str) -> ColumnElement[Any]:
    """Cut out of the text, which takes a fraction of the time that parsing it would."""
    if not is_postgres(conn):
        # SQLite casts as much of a text as is a number.
        return sa.func.substr(_TEXT, sa.func.nullif(sa.func.instr(_TEXT, key), 0) + len(key))
    rest = sa.func.split_part(_TEXT, key, 2)
    is_number = sa.func.ascii(rest).in_(list(b"-0123456789"))
    return sa.case((is_number, sa.func.rtrim(sa.func.split_part(rest, ",", 1), "]}")))


def _may_equal(start: str, value: str) -> ColumnElement[bool]:
    """A search is the faster the rarer its first character, which a quotation mark is not."""
    anywhere = _like(_TEXT, "%" + value.removeprefix('"') + "%")
    return anywhere & (_like(_TEXT, f"%{start}{value}%") | _like(_TEXT, f"%{start}[%"))


def _beginning(value: Any) -> str:
    """Of every way in which the value may be written: 5 equals 5.0, and 0 equals -0.0."""
    if isinstance(value, bool | str):
        return _written(value)
    if not 0 < abs(value) < _WRITTEN_IN_DIGITS:
        return ""
    return _written(int(value) if value == int(value) else value)


def may_name(label: ColumnElement[str], name: str) -> ColumnElement[bool]:
    return _like(label, f"%{_escaped(_written(name))}%")
