"""Refusals with an HTTP status of their own. Any other `WarmsetError` is a bad request."""

from caching.errors import Transient, WarmsetError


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


def status_of(error: WarmsetError) -> int:
    return {NotFound: 404, Forbidden: 403, Conflict: 409, TooLarge: 413, Transient: 503}.get(type(error), 400)
