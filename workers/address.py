"""The hub's address, for commands that print a link but do not serve it."""

import json
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from caching.io import disk

_DEFAULT = "http://127.0.0.1:8000"


def record(url: str) -> None:
    """Note where the web server listens. A home folder that cannot be written must not stop it."""
    with suppress(OSError):
        disk.write_atomically(_path(), json.dumps({"format": 1, "url": url}).encode(), 0o644)


def current() -> str:
    """Return the public address, or else the one at which a web server last listened."""
    if settings.WARMSET.public_url:
        return str(settings.WARMSET.public_url)
    try:
        return str(json.loads(_path().read_bytes())["url"])
    except (OSError, ValueError, KeyError, TypeError):
        return _DEFAULT


def _path() -> Path:
    return Path(settings.WARMSET.home, "address.json")
