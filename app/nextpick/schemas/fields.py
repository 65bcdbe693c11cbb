"""Building blocks of request and answer schemas."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import to_jsonable_python

MAX_BATCH = 10_000
MAX_CLASSES = 10_000
POOL_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
READING_ANSWER = "answer"
_MOST_FIELDS = 100

T = TypeVar("T")
R = TypeVar("R")


def _decimal(value: object) -> object:
    return str(value) if type(value) is int else value


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


def _from_epoch(value: object) -> object:
    return datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) else value


def _or_new(value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
    return value if info.context == READING_ANSWER and isinstance(value, str) else validate(value)


Extensible = Annotated[T, WrapValidator(_or_new)]
"""A choice of codes, to which a newer service may add. The client takes any."""

_OR_INTEGER = BeforeValidator(_decimal, json_schema_input_type=str | int)

Name = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_without_nul)]
ClassName = Annotated[Name, _OR_INTEGER]
IdText = Annotated[str, StringConstraints(min_length=1, max_length=512), AfterValidator(_without_nul)]
ItemId = Annotated[IdText, _OR_INTEGER]
PoolName = Annotated[str, Field(pattern=POOL_NAME, examples=["tickets"])]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Cursor = Annotated[str, Field(pattern=r"^[0-9]{1,18}$")]
Words = Annotated[str, Field(pattern=r"\S", max_length=2000)]
BatchSize = Annotated[int, Field(ge=1, le=MAX_BATCH)]
Wait = Annotated[float, Field(ge=0, le=3600)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(to_jsonable_python)]
"""A setting in an answer, in the form in which a request gives it."""
Time = Annotated[datetime, BeforeValidator(_from_epoch)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_fields(cls, given: Any) -> Any:
        """Each fault found takes over a kilobyte. That is also why long lists `fail_fast`."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            return dict(islice(given.items(), _MOST_FIELDS)) | {
                name: given[name] for name in cls.model_fields if name in given
            }
        return given


def at_most(entries: int) -> BeforeValidator:
    """For a dict, whose `max_length` is checked only once the faults of every entry have been listed."""

    def check(value: object) -> object:
        if isinstance(value, dict) and len(value) > entries:
            raise ValueError(f"must have at most {entries} entries")
        return value

    return BeforeValidator(check)


def example(value: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class Paging(Request):
    limit: BatchSize = 100
    cursor: Cursor | None = Field(None, description="The `next_cursor` of the page before.")


class Page(BaseModel, Generic[T]):
    data: list[T]
    next_cursor: str | None = None


def split_page(rows: Sequence[R], limit: int, cursor: Callable[[R], int]) -> tuple[Sequence[R], str | None]:
    """A page and its `next_cursor`, from up to `limit + 1` rows."""
    return rows[:limit], str(cursor(rows[limit - 1])) if len(rows) > limit else None
