import hashlib
import json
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


def unseal(sealed: str, what: str) -> Any:
    try:
        return json.loads(_fernet().decrypt(sealed))
    except InvalidToken:
        raise WarmsetError(
            "wrong_encryption_key",
            f"{what} cannot be decrypted. Give every server and worker the hub's WARMSET_ENCRYPTION_KEYS.",
        ) from None


def add_key(file: Path) -> None:
    """The key that was in use stays behind it, for what is being sealed at this moment."""
    keys = [Fernet.generate_key().decode(), _keys()[0]]
    disk.write_atomically(file, "\n".join([*keys, ""]).encode(), 0o600)


def _keys() -> list[str]:
    """The file is read each time, so that a new key needs no restart."""
    with suppress(OSError):
        if file := settings.WARMSET.key_file:
            return str(file.read_text()).replace(",", " ").split()
    return list(settings.WARMSET.encryption_keys)


def _fernet() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in _keys()])
