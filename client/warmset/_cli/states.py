"""The words that commands print for a placement's state."""


def shown_state(state: str | None, cache_down: bool) -> str | None:
    """A cache that is down can neither serve a version nor fill one."""
    return "unavailable (cache down)" if cache_down and state in ("queued", "filling", "ready", "partial") else state
