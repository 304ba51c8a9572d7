"""Errors that have their own HTTP status. Any other `WarmsetError` is answered with 400."""

from collections.abc import Mapping
from typing import Any

from caching.errors import TransientError, WarmsetError
from caching.io.full_disks import DiskFull


class NotFound(WarmsetError):
    """The object does not exist, or the caller may not see it. The two cases look the same."""

    def __init__(self, detail: str) -> None:
        super().__init__("not_found", detail)


class Deleted(WarmsetError):
    """A page's version or dataset has been deleted. The API answers NotFound, as it always has."""

    def __init__(self, detail: str) -> None:
        super().__init__("not_found", detail)


class Forbidden(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("forbidden", detail)


class Conflict(WarmsetError):
    """The request is valid, but the current state does not allow it."""


class TooLarge(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("too_large", detail)


class Unauthenticated(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("authentication_failed", detail)


class TooMany(WarmsetError):
    def __init__(self, detail: str, seconds: int) -> None:
        super().__init__("rate_limited", detail, retry_after=seconds)


class PreconditionFailed(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("precondition_failed", detail)


class RangeNotSatisfiable(WarmsetError):
    def __init__(self, size: int) -> None:
        detail = f"The range holds none of the file's {size:,} bytes. Ask for a range within them."
        super().__init__("range_not_satisfiable", detail, size=size)


_STATUS = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Deleted: 410,
    PreconditionFailed: 412,
    TooLarge: 413,
    RangeNotSatisfiable: 416,
    TooMany: 429,
    TransientError: 503,
    DiskFull: 507,
}


def status_of(error: WarmsetError) -> int:
    return _STATUS.get(type(error), 400)


def headers_for(status: int, facts: Mapping[str, Any]) -> dict[str, str]:
    """Return the headers that repeat an error's facts for HTTP clients, which do not read the body."""
    headers = {"Retry-After": str(facts["retry_after"])} if "retry_after" in facts else {}
    return headers | ({"Content-Range": f"bytes */{facts['size']}"} if status == 416 else {})
