"""Spans of a text, in Unicode code points. `end` is exclusive."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from nextpick.schemas.fields import ClassName, Request
from nextpick_server.tasks.overlap import Part, f1, most_agreed
from nextpick_server.tasks.task import Label, LabelRules


class Span(Request):
    start: int = Field(strict=True, ge=0)
    end: int = Field(strict=True, lt=2**31)
    label: ClassName

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must be greater than start")
        return self


def _in_order(spans: list[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (span.start, span.end, span.label))


def _inside_text(spans: Label, data: Mapping[str, Any]) -> None:
    text = data.get("text")
    for span in spans:
        if isinstance(text, str) and span["end"] > len(text):
            raise ValueError(f"a span ends at {span['end']}, but the text has {len(text)} characters")


def _as_part(span: dict[str, Any]) -> Part:
    return Part(span["label"], span["start"], 0, span["end"], 1)


SPANS = LabelRules(
    shape="a list of spans, each with start, end and label",
    adapter=TypeAdapter(Annotated[list[Span], Field(max_length=10_000), AfterValidator(_in_order)]),
    check_against=_inside_text,
    consensus=partial(most_agreed, _as_part),
    agreement=partial(f1, _as_part),
)
