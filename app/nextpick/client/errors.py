"""What the client raises."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.schemas.jobs import Job


class NextpickError(Exception):
    pass


class BadArgument(NextpickError, ValueError):
    """Refused by the client itself. Nothing has changed."""


class Unreachable(NextpickError):
    """No answer came, or none from a nextpick service. A write may or may not have been applied."""


class JobFailed(NextpickError):
    """The job failed or was cancelled."""

    def __init__(self, message: str, job: "Job | None" = None) -> None:
        super().__init__(message)
        self.job = job


class WaitTimeout(NextpickError, TimeoutError):
    """The job goes on."""


class ApiError(NextpickError):
    """A refusal. `code` is stable; `item` and `field` say what is at fault, and `problem` is all of it."""

    statuses: tuple[int, ...] = ()

    def __init__(
        self, detail: str, status: int = 0, code: str | None = None, problem: dict[str, Any] | None = None
    ) -> None:
        super().__init__(detail)
        self.detail, self.status, self.code, self.problem = detail, status, code, problem or {}
        self.item, self.field, self.request_id = map(self.problem.get, ("item", "field", "request_id"))


class Unauthorized(ApiError):
    statuses = (401,)


class Forbidden(ApiError):
    statuses = (403,)


class NotFound(ApiError):
    statuses = (404,)


class Conflict(ApiError):
    statuses = (409,)


class TooLarge(ApiError):
    statuses = (413,)


class Invalid(ApiError):
    statuses = (400, 415, 422)


class TooMany(ApiError):
    statuses = (429,)


class Unavailable(ApiError):
    statuses = (502, 503, 504)


BY_STATUS = {status: kind for kind in ApiError.__subclasses__() for status in kind.statuses}
