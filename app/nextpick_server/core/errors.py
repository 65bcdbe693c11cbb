"""Refusals. Each becomes one RFC 9457 problem."""

from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(eq=False)
class Refusal(Exception):
    status: ClassVar[int] = 400
    code: str
    detail: str
    item: str | None = None
    field: str | None = None
    retry_after: int | None = None
    facts: dict[str, Any] | None = None
    """Further members of the problem, for programs."""

    def __str__(self) -> str:
        return self.detail


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TooSlow(Refusal):
    status = 408


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class UnsupportedMediaType(Refusal):
    status = 415


class Invalid(Refusal):
    status = 422


class TooMany(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


def invalid_item(
    code: str, item: str, field: str, cause: str, facts: dict[str, Any] | None = None
) -> Invalid:
    return Invalid(code, f"Item {item!r}: {cause}", item=item, field=field, facts=facts)


class SetupError(Exception):
    """The process cannot start as configured. The message tells the operator what to do."""
