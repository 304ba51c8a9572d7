class WarmsetError(Exception):
    """Anything that went wrong in warmset. The text gives the cause and the next step; `code` is stable."""

    def __init__(self, detail: str, code: str = "failed") -> None:
        super().__init__(detail)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (str(self), self.code)


class Unreachable(WarmsetError):
    """The hub gave no answer. It may do so later."""
