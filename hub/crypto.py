import hashlib
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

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


def _fernet() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.WARMSET.encryption_keys])
