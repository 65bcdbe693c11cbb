"""Refusals. Each becomes one RFC 9457 problem."""

from typing import Any


class Refusal(Exception):
    status = 400

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        item: str | None = None,
        field: str | None = None,
        retry_after: int | None = None,
        facts: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(detail)
        self.code, self.detail = code, detail
        self.item, self.field, self.retry_after = item, field, retry_after
        self.facts = facts or {}
        """Further members of the problem, for programs."""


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
