"""Refusals with an HTTP status of their own. Any other `WarmsetError` is a bad request."""

from caching.errors import Transient, WarmsetError
from caching.full_disks import DiskFull


class NotFound(WarmsetError):
    """Also the answer for something that exists, but that the caller may not see."""

    def __init__(self, detail: str) -> None:
        super().__init__("not_found", detail)


class Forbidden(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("forbidden", detail)


class Conflict(WarmsetError):
    pass


class TooLarge(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("too_large", detail)


class Unauthenticated(WarmsetError):
    def __init__(self, detail: str) -> None:
        super().__init__("authentication_failed", detail)


class TooMany(WarmsetError):
    def __init__(self, detail: str, seconds: int) -> None:
        super().__init__("rate_limited", detail, retry_after=seconds)


_STATUS = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    TooMany: 429,
    Transient: 503,
    DiskFull: 507,
}


def status_of(error: WarmsetError) -> int:
    return _STATUS.get(type(error), 400)
