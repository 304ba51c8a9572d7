import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from caching import disk
from caching.errors import WarmsetError


def fingerprint(secret: str) -> str:
    """For random secrets, which need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def seal(value: Any) -> str:
    return _fernet().encrypt(json.dumps(value).encode()).decode()


def unseal(sealed: str, what: str, more_keys: Sequence[str] = ()) -> Any:
    try:
        return json.loads(_fernet(more_keys).decrypt(sealed))
    except InvalidToken:
        raise WarmsetError(
            "wrong_encryption_key",
            f"{what} cannot be decrypted. Give every server and worker the hub's WARMSET_ENCRYPTION_KEYS.",
        ) from None


def add_key(file: Path) -> None:
    """The key that was in use stays behind it, for what is being sealed at this moment."""
    listed = [Fernet.generate_key().decode(), keys()[0]]
    disk.write_atomically(file, "\n".join([*listed, ""]).encode(), 0o600)


def keys() -> list[str]:
    """The file is read each time, so that a new key needs no restart."""
    with suppress(OSError):
        if file := settings.WARMSET.key_file:
            return str(file.read_text()).replace(",", " ").split()
    return list(settings.WARMSET.encryption_keys)


def _fernet(more_keys: Sequence[str] = ()) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in (*keys(), *more_keys)])
