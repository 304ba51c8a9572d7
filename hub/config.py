"""The `WARMSET_*` variables, read and checked in one place. See docs/configuration.md."""

import base64
import difflib
import os
import re
import secrets
import shlex
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from caching import disk
from caching.errors import WarmsetError
from caching.round_trips import file_system_type
from caching.units import parse_duration


@dataclass(frozen=True, repr=False)
class Oidc:
    issuer: str = ""
    client_id: str = ""
    client_secret: str = ""
    scopes: str = "openid profile email"
    groups_claim: str = "groups"
    admin_group: str = ""


_STORE_SETTINGS = ("ENDPOINT", "REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
_SERVER_NAMES = (
    *("HOME", "DATABASE_URL", "BROKER_URL", "STORE_URL", "SECRET_KEY", "ENCRYPTION_KEYS"),
    *("PUBLIC_URL", "ALLOWED_HOSTS", "WORKERS", "STALL_AFTER", "STORE_GRACE", "KEEP_HISTORY", "DEBUG"),
    *("RATE_LIMIT", "PROXIES", "NFS_PRIVILEGED_PORTS", "JSON_LOGS", "ENV_FILE"),
    *("HANG_AFTER", "FILL_PATIENCE", "KEEP_FAILED_FILLS", "BULK_THREADS", "CLIENT_TIMEOUT"),
    *(f"OIDC_{field.name.upper()}" for field in fields(Oidc)),
    *(f"STORE_{name}" for name in _STORE_SETTINGS),
)
_CLIENT_NAMES = ("URL", "TOKEN", "CLUSTER", "LOGIN_URL", "RUN_ID")
_KEY_FILES = {"SECRET_KEY": "secret.key", "ENCRYPTION_KEYS": "encryption.key"}


@dataclass(frozen=True, repr=False)
class Config:
    home: Path
    database: dict[str, Any]
    broker_url: str
    store_url: str
    store_settings: dict[str, str]
    secret_key: str
    encryption_keys: list[str]
    key_file: Path | None  # Where those are, unless they are in the environment.
    public_url: str
    allowed_hosts: list[str]
    workers: int
    stall_seconds: int
    hang_seconds: int
    fill_patience_seconds: int
    kept_files_seconds: int
    store_grace_seconds: int
    history_seconds: int
    rate_limit: int
    proxies: int
    bulk_threads: int
    client_timeout_seconds: int
    nfs_privileged_ports: bool
    oidc: Oidc
    json_logs: bool
    debug: bool

    @property
    def frozen_seconds(self) -> int:
        """A worker that cannot run at all for this long is killed. By then its slices have gone to others."""
        return max(3 * self.stall_seconds, 15)


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(environ.get("WARMSET_HOME") or "~/.local/share/warmset")))


def from_env_file(environ: Mapping[str, str]) -> dict[str, str]:
    """The `NAME=value` lines of WARMSET_ENV_FILE, quoted as for a shell. The environment itself comes first."""
    if not (file := environ.get("WARMSET_ENV_FILE")):
        return {}
    try:
        words = shlex.split(Path(file).read_text(encoding="utf-8-sig"), comments=True)
        return {k: v for k, v in (word.split("=", 1) for word in words if word != "export") if not environ.get(k)}
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it must hold only NAME=value lines, in UTF-8")
        raise ImproperlyConfigured(f"WARMSET_ENV_FILE cannot be read: {cause}.") from None


def create_keys(environ: Mapping[str, str], given: Mapping[str, str] | None = None) -> None:
    """Put in the home folder each key that is neither there nor in the environment: a `given` one, or a new one."""
    home = home_of(environ)
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        disk.make_dir(home, 0o755)  # Other users of this machine read the cache inside it.
    for name, file in _KEY_FILES.items():
        if not environ.get(f"WARMSET_{name}") and not (home / file).exists():
            key = Fernet.generate_key().decode() if name == "ENCRYPTION_KEYS" else secrets.token_urlsafe(48)
            disk.write_atomically(home / file, f"{(given or {}).get(name, key)}\n".encode(), 0o600)


def misspelt(environ: Mapping[str, str]) -> list[str]:
    """A hint for each variable that is nearly one of ours."""
    known = (*_SERVER_NAMES, *_CLIENT_NAMES)
    names = (name.removeprefix("WARMSET_") for name in environ if name.startswith("WARMSET_"))
    return [
        f"WARMSET_{name} is not a setting. Did you mean WARMSET_{near}?"
        for name in names
        if name not in known and not name.startswith(("DATA_", "OUTPUT_"))
        for near in difflib.get_close_matches(name, _SERVER_NAMES, n=1, cutoff=0.7)
    ]


def load(environ: Mapping[str, str]) -> Config:
    """Raises ImproperlyConfigured, naming every mistake. It repeats no value, since some hold passwords."""
    reader = _Reader(environ)
    config = Config(
        home=reader.home,
        database=reader.database(),
        broker_url=reader.broker_url(),
        store_url=reader.store_url(),
        store_settings=reader.store_settings(),
        secret_key=reader.secret_key(),
        encryption_keys=reader.encryption_keys(),
        key_file=None if reader.get("ENCRYPTION_KEYS") else reader.home / _KEY_FILES["ENCRYPTION_KEYS"],
        public_url=reader.public_url(),
        allowed_hosts=reader.allowed_hosts(),
        # One more than the cores, so that the network stays busy while a worker waits for its disk.
        workers=reader.number("WORKERS", min(max((os.cpu_count() or 1) + 1, 3), 8), 1, 256),
        stall_seconds=reader.seconds("STALL_AFTER", "20s"),
        hang_seconds=reader.seconds("HANG_AFTER", "5m"),
        fill_patience_seconds=reader.seconds("FILL_PATIENCE", "30m"),
        kept_files_seconds=reader.seconds("KEEP_FAILED_FILLS", "1d"),
        store_grace_seconds=reader.seconds("STORE_GRACE", "1d"),
        history_seconds=reader.seconds("KEEP_HISTORY", "365d"),
        rate_limit=reader.number("RATE_LIMIT", 300_000, 1, 10**9),
        proxies=reader.number("PROXIES", 0, 0, 10),
        bulk_threads=reader.number("BULK_THREADS", 8, 2, 256),
        client_timeout_seconds=reader.seconds("CLIENT_TIMEOUT", "60s"),
        nfs_privileged_ports=reader.flag("NFS_PRIVILEGED_PORTS"),
        oidc=reader.oidc(),
        json_logs=reader.flag("JSON_LOGS"),
        debug=reader.flag("DEBUG"),
    )
    if reader.mistakes:
        raise ImproperlyConfigured("\n".join(dict.fromkeys(reader.mistakes)))
    return config


class _Reader:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self.home = home_of(environ)
        self.mistakes: list[str] = []

    def get(self, name: str) -> str:
        return self._environ.get(f"WARMSET_{name}", "").strip()

    def require(self, condition: object, name: str, hint: str) -> None:
        if not condition:
            self.mistakes.append(f"WARMSET_{name} {hint}.")

    def database(self) -> dict[str, Any]:
        if not (url := self.get("DATABASE_URL")):
            on_network = (file_system_type(self.home) or "").startswith(("nfs", "cifs", "smb"))
            self.require(not on_network, "HOME", "is on a network mount, where SQLite is unsafe. Use a local disk")
            return _sqlite(self.home / "db.sqlite3")
        parsed: dict[str, Any] = {}
        with suppress(ValueError):
            if url.startswith(("postgres://", "postgresql://")):
                parsed = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
                parsed["OPTIONS"] = {
                    **_outlasting_a_cut(self.seconds("STALL_AFTER", "20s")),
                    **parsed.get("OPTIONS", {}),
                }
        self.require(parsed.get("NAME"), "DATABASE_URL", "must look like postgresql://USER:PASSWORD@HOST:5432/NAME")
        return parsed

    def broker_url(self) -> str:
        url = self.get("BROKER_URL")
        self.require(
            not url or url.startswith(("redis://", "rediss://")), "BROKER_URL", "must look like redis://HOST/0"
        )
        self.require(not url or self.get("DATABASE_URL"), "BROKER_URL", "needs PostgreSQL: set WARMSET_DATABASE_URL")
        return url

    def store_url(self) -> str:
        url = self.get("STORE_URL") or str(self.home / "store")
        self.require(url.startswith(("/", "s3://")), "STORE_URL", "must be an absolute folder or s3://BUCKET/PREFIX")
        return url

    def store_settings(self) -> dict[str, str]:
        settings = {name.lower(): self.get(f"STORE_{name}") for name in _STORE_SETTINGS}
        paired = bool(settings["access_key_id"]) == bool(settings["secret_access_key"])
        self.require(paired, "STORE_ACCESS_KEY_ID", "and WARMSET_STORE_SECRET_ACCESS_KEY must be set together")
        self.require(_is_web_address(settings["endpoint"]), "STORE_ENDPOINT", "must look like https://HOST:PORT")
        return {**settings, "credentials": "env" if settings["access_key_id"] else "ambient"}

    def secret_key(self) -> str:
        key = self._key("SECRET_KEY")
        self.require(not key or len(key) >= 50, "SECRET_KEY", "is too short. Make one with: openssl rand -base64 48")
        return key

    def encryption_keys(self) -> list[str]:
        keys = self._key("ENCRYPTION_KEYS").replace(",", " ").split()
        try:
            sound = all(len(base64.urlsafe_b64decode(key)) == 32 for key in keys)
        except ValueError:
            sound = False
        self.require(sound, "ENCRYPTION_KEYS", "must be 32 bytes in base64. Make one with: openssl rand -base64 32")
        return keys

    def public_url(self) -> str:
        url = self.get("PUBLIC_URL").rstrip("/")
        sound = _is_web_address(url) and not urlsplit(url).path
        self.require(sound, "PUBLIC_URL", "must look like https://warmset.example.com, with no path")
        return url if sound else ""

    def allowed_hosts(self) -> list[str]:
        return ["localhost", "127.0.0.1", "[::1]", *self.get("ALLOWED_HOSTS").replace(",", " ").split()]

    def flag(self, name: str) -> bool:
        text, yes = self.get(name).lower(), ("1", "true", "yes", "on")
        self.require(text in (*yes, "", "0", "false", "no", "off"), name, "must be true or false")
        return text in yes

    def number(self, name: str, default: int, least: int, most: int) -> int:
        text = self.get(name) or str(default)
        sound = text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most
        self.require(sound, name, f"must be a number from {least} to {most:,}")
        return int(text) if sound else 0

    def oidc(self) -> Oidc:
        oidc = Oidc(**{f.name: value for f in fields(Oidc) if (value := self.get(f"OIDC_{f.name.upper()}"))})
        self.require(bool(oidc.issuer) == bool(oidc.client_id), "OIDC_ISSUER", "and _CLIENT_ID must be set together")
        safe = not oidc.issuer or re.match(r"https://|http://(localhost|127\.0\.0\.1)([:/]|$)", oidc.issuer)
        self.require(safe and _is_web_address(oidc.issuer), "OIDC_ISSUER", "must look like https://HOST/PATH")
        self.require("openid" in oidc.scopes.split(), "OIDC_SCOPES", "must include openid")
        return oidc

    def seconds(self, name: str, default: str) -> int:
        seconds = 0
        with suppress(WarmsetError):
            seconds = parse_duration(self.get(name) or default)
        self.require(seconds >= 2, name, f"must be a duration of 2s or more, such as {default}")
        return seconds

    def _key(self, name: str) -> str:
        key, file = self.get(name), self.home / _KEY_FILES[name]
        with suppress(OSError):
            key = key or file.read_text().strip()
        self.require(key, name, f"is not set, and {file} cannot be read. Set it, or run: warmset-server migrate")
        return key


def _is_web_address(url: str) -> bool:
    try:
        return not url or (urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname))
    except ValueError:
        return False


def _outlasting_a_cut(stall_seconds: int) -> dict[str, Any]:
    """A site that is cut off in a transaction must not keep its locks, and must itself notice the dead connection."""
    keepalives = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3, "tcp_user_timeout": 60_000}
    timeout = f"-c idle_in_transaction_session_timeout={max(2 * stall_seconds, 20)}s"
    return {"connect_timeout": 10, "options": timeout, **keepalives}


def _sqlite(file: Path) -> dict[str, Any]:
    # Before 3.51.3, several processes that write can, rarely, corrupt a write-ahead log.
    journal = "WAL" if sqlite3.sqlite_version_info >= (3, 51, 3) else "TRUNCATE"
    options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": f"PRAGMA journal_mode={journal}"}
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file), "OPTIONS": options, "CONN_MAX_AGE": None}
