"""Reads a model's reply as a label, or as the error that it is."""

import json
import re
from typing import Any, NamedTuple

from nextpick.connectors.llm.confidence import confidence_of
from nextpick.connectors.llm.prompt import answer_field, takes_several
from nextpick.connectors.llm.server import Reply
from nextpick.formats.label_cells import respelled
from nextpick.schemas.pools import Pool
from nextpick.schemas.suggestions import error_text

_FENCED = re.compile(r"```\w*\s(.*?)```", re.S)


class Answer(NamedTuple):
    label: str | list[str] | None = None
    confidence: float | None = None
    error: str | None = None


def read(pool: Pool, reply: Reply) -> Answer:
    if reply.error:
        return Answer(error=error_text(reply.error))
    text, several = reply.text.rpartition("</think>")[2].strip(), takes_several(pool)
    value = _value(text, answer_field(pool))
    written = [str(v) if type(v) is int else v for v in (value if isinstance(value, list) else [value])]
    if (several or len(written) == 1) and all(isinstance(name, str) for name in written):
        spellings = respelled(written, pool.classes)
        names = [spellings.get(name, name) for name in written]
        if set(names) <= set(pool.classes):
            others = [name for name in pool.classes if name not in names]
            confidence = confidence_of(reply.tokens, written, others, several=several)
            return Answer(sorted(set(names)) if several else names[0], confidence)
    return Answer(error=error_text(f"Not a class: {text}" if text else "The answer was empty."))


def _value(text: str, field: str) -> Any:
    """A server that cannot constrain its output may fence the JSON, or give the bare name.

    A class that is only mentioned is no answer, since the sentence around it may deny it.
    """
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, dict):
        return value.get(field)
    return value if isinstance(value, str | list) else text
