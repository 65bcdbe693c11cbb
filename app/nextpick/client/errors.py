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

    def __init__(
        self,
        detail: str,
        status: int = 0,
        code: str | None = None,
        item: str | None = None,
        field: str | None = None,
        request_id: str | None = None,
        problem: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail, self.status, self.code = detail, status, code
        self.item, self.field, self.request_id = item, field, request_id
        self.problem = problem or {}


class Unauthorized(ApiError):
    pass


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class TooLarge(ApiError):
    pass


class Invalid(ApiError):
    pass


class TooMany(ApiError):
    pass


class Unavailable(ApiError):
    pass


BY_STATUS: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    415: Invalid,
    422: Invalid,
    429: TooMany,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}
