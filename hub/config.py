"""The server's settings, read from the `WARMSET_*` variables and checked. See docs/configuration.md."""

import base64
import difflib
import os
import re
import secrets
import shlex
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import dj_database_url
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from caching.errors import WarmsetError
from caching.io import disk
from caching.io.parallel_fs import file_system_type
from caching.units import parse_duration

_KEY_FILES = {"WARMSET_SECRET_KEY": "secret.key", "WARMSET_ENCRYPTION_KEYS": "encryption.key"}
_CLIENT_NAMES = ("URL", "TOKEN", "CLUSTER", "LOGIN_URL", "RUN_ID")


def _must(is_valid: Callable[[Any], object], hint: str) -> AfterValidator:
    """Return a validator that refuses a value with `hint`, unless it is empty or `is_valid` accepts it."""

    def validate(value: Any) -> Any:
        with suppress(ValueError):
            if not value or is_valid(value):
                return value
        raise ValueError(hint)

    return AfterValidator(validate)


def _number(default: int, least: int, most: int) -> Any:
    return Field(default, ge=least, le=most, description=f"must be a number from {least} to {most:,}")


def _duration(variable: str, default: str) -> Any:
    return Field(default, alias=variable, description=f"must be a duration of 2s or more, such as {default}")


def _seconds(text: str) -> int | None:
    with suppress(WarmsetError):
        return parse_duration(text)
    return None


def _retention(text: str) -> int | None:
    """Return 0 for `forever`. Less than a day is refused, since `90` would mean seconds, and erase the whole log."""
    if text.lower() == "forever":
        return 0
    return seconds if (seconds := _seconds(text)) and seconds >= 86400 else None


def _is_web(url: str) -> bool:
    return urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)


def _is_origin(url: str) -> bool:
    return _is_web(url) and not urlsplit(url).path


def _is_secure(url: str) -> bool:
    return _is_web(url) and bool(re.match(r"https://|http://(localhost|127\.0\.0\.1)([:/]|$)", url))


def _is_postgresql(url: str) -> bool:
    return url.startswith(("postgres://", "postgresql://")) and bool(dj_database_url.parse(url)["NAME"])


def _are_keys(keys: list[str]) -> bool:
    return all(len(base64.urlsafe_b64decode(key)) == 32 for key in keys)


Flag = Annotated[bool, Field(description="must be true or false")]
Seconds = Annotated[int, Field(ge=2), BeforeValidator(_seconds)]
Unslashed = Annotated[str, BeforeValidator(lambda url: url.rstrip("/"))]
Words = Annotated[list[str], BeforeValidator(lambda text: text.replace(",", " ").split())]


class Config(BaseSettings):
    """A field is read from `WARMSET_` plus its name in capitals, unless it names another variable."""

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"WARMSET_{name.upper()}", case_sensitive=True, enable_decoding=False, frozen=True
    )

    home: Path
    database_url: Annotated[str, _must(_is_postgresql, "must look like postgresql://USER:PASSWORD@HOST:5432/NAME")] = ""
    broker_url: Annotated[str, _must(re.compile("rediss?://").match, "must look like redis://HOST/0")] = ""
    store_url: Annotated[str, _must(re.compile("/|s3://").match, "must be an absolute folder or s3://BUCKET/PREFIX")]
    store_endpoint: Annotated[str, _must(_is_web, "must look like https://HOST:PORT")] = ""
    store_region: str = ""
    store_access_key_id: str = ""
    store_secret_access_key: str = ""
    secret_key: Annotated[str, _must(lambda k: len(k) >= 50, "is too short. Make one with: openssl rand -base64 48")]
    encryption_keys: Annotated[
        Words, _must(_are_keys, "must be 32 bytes in base64. Make one with: openssl rand -base64 32")
    ]
    public_url: Annotated[Unslashed, _must(_is_origin, "must look like https://warmset.example.com, with no path")] = ""
    ca_bundle: str = ""
    allowed_hosts: Words = Field(default=[], validate_default=False)
    # One more than the cores, so that the network stays busy while a worker waits for its disk.
    workers: int = _number(min(max((os.cpu_count() or 1) + 1, 3), 8), 1, 256)
    rate_limit: int = _number(300_000, 1, 10**9)
    proxies: int = _number(0, 0, 10)
    bulk_threads: int = _number(8, 2, 256)
    max_expansion: int = _number(200, 1, 10**9)
    stall_seconds: Seconds = _duration("WARMSET_STALL_AFTER", "20s")
    hang_seconds: Seconds = _duration("WARMSET_HANG_AFTER", "5m")
    fill_patience_seconds: Seconds = _duration("WARMSET_FILL_PATIENCE", "30m")
    kept_files_seconds: Seconds = _duration("WARMSET_KEEP_FAILED_FILLS", "1d")
    store_grace_seconds: Seconds = _duration("WARMSET_STORE_GRACE", "1d")
    history_seconds: Seconds = _duration("WARMSET_KEEP_HISTORY", "365d")
    audit_seconds: Annotated[int, Field(ge=0), BeforeValidator(_retention)] = Field(
        "forever",  # type: ignore[assignment]  # The validator turns it into 0.
        alias="WARMSET_KEEP_AUDIT",
        description="must be forever, or a duration of 1d or more, such as 730d",
    )
    client_timeout_seconds: Seconds = _duration("WARMSET_CLIENT_TIMEOUT", "60s")
    oidc_issuer: Annotated[str, _must(_is_secure, "must look like https://HOST/PATH")] = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_scopes: Annotated[str, _must(lambda s: "openid" in s.split(), "must include openid")] = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_admin_group: str = ""
    nfs_privileged_ports: Flag = False
    json_logs: Flag = False
    debug: Flag = False

    @model_validator(mode="before")
    @classmethod
    def _with_home(cls, variables: dict[str, str]) -> dict[str, Any]:
        """Drop blank variables, and add the defaults that depend on the home folder."""
        home = _home(variables)
        values: dict[str, Any] = {"WARMSET_STORE_URL": str(home / "store")}
        for name, file in _KEY_FILES.items():
            with suppress(OSError, UnicodeError):
                values |= {name: key} if (key := (home / file).read_text().strip()) else {}
        values |= {name: text.strip() for name, text in variables.items() if text.strip()}
        return values | {"WARMSET_HOME": home}

    def __repr_args__(self) -> list[Any]:
        return []  # Several values hold passwords, and Django's debug page prints this object.

    @property
    def frozen_seconds(self) -> int:
        """How long a worker may be unable to run at all before it is killed. By then others have its slices."""
        return max(3 * self.stall_seconds, 15)

    @property
    def broker_warning(self) -> str:
        """A warning if the connection to Redis is encrypted, but would accept anybody's certificate."""
        url = urlsplit(self.broker_url)
        if url.scheme != "rediss" or re.search(r"(?i)ssl_cert_reqs=(cert_)?required", url.query):
            return ""
        return "The certificate of Redis is not verified. Add ?ssl_cert_reqs=required to WARMSET_BROKER_URL."

    @property
    def key_file(self) -> Path | None:
        """The file that holds the encryption keys, or None if the environment gives them."""
        return None if _is_set("WARMSET_ENCRYPTION_KEYS") else self.home / _KEY_FILES["WARMSET_ENCRYPTION_KEYS"]

    @property
    def store_settings(self) -> dict[str, str]:
        names = ("endpoint", "region", "access_key_id", "secret_access_key")
        credentials = "env" if self.store_access_key_id else "ambient"
        return {name: getattr(self, f"store_{name}") for name in names} | {"credentials": credentials}

    @property
    def database(self) -> dict[str, Any]:
        """Django's settings for the database."""
        if not self.database_url:
            # Before 3.51.3, several processes that write can, rarely, corrupt a write-ahead log.
            journal = "WAL" if sqlite3.sqlite_version_info >= (3, 51, 3) else "TRUNCATE"
            options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": f"PRAGMA journal_mode={journal}"}
            file = str(self.home / "db.sqlite3")
            return {"ENGINE": "django.db.backends.sqlite3", "NAME": file, "OPTIONS": options, "CONN_MAX_AGE": None}
        # A site that is cut off in a transaction must not keep its locks, and must itself notice the dead connection.
        idle = f"-c idle_in_transaction_session_timeout={max(2 * self.stall_seconds, 20)}s"
        options = {"options": idle, "connect_timeout": 10, "tcp_user_timeout": 60_000}
        options |= {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
        options |= {"prepare_threshold": 5}  # It applies only to the queries of `hub.models.prepared`.
        parsed = dj_database_url.parse(self.database_url, conn_max_age=600, conn_health_checks=True)
        return {**parsed, "OPTIONS": options | (parsed.get("OPTIONS") or {})}


_FIELDS = {str(field.alias): field for field in Config.model_fields.values()}
VARIABLES = (*_FIELDS, "WARMSET_ENV_FILE")


def load() -> Config:
    """Read the settings, or raise ImproperlyConfigured with a line for each mistake. No line repeats a value."""
    mistakes = list(_conflicts())
    try:
        config = Config()  # type: ignore[call-arg]  # The values come from the environment.
    except ValidationError as error:
        for refusal in error.errors():
            name = str(refusal["loc"][0])
            if refusal["type"] == "missing":
                file = _home(os.environ) / _KEY_FILES[name]
                hint = f"is not set, and {file} cannot be read. Set it, or run: warmset-server migrate"
            else:
                hint = _FIELDS[name].description or refusal["ctx"]["error"]
            mistakes.append(f"{name} {hint}.")
    if mistakes:  # Raised out here, so that no traceback shows pydantic's error, which quotes the values.
        raise ImproperlyConfigured("\n".join(mistakes))
    return config


def _conflicts() -> Iterator[str]:
    """Yield the mistakes that involve two settings. Pydantic would check these only once every field is valid."""
    if not _is_set("WARMSET_DATABASE_URL"):
        if (file_system_type(_home(os.environ)) or "").startswith(("nfs", "cifs", "smb")):
            yield "WARMSET_HOME is on a network mount, where SQLite is unsafe. Use a local disk."
        if _is_set("WARMSET_BROKER_URL"):
            yield "WARMSET_BROKER_URL needs PostgreSQL: set WARMSET_DATABASE_URL."
    if _is_set("WARMSET_STORE_ACCESS_KEY_ID") != _is_set("WARMSET_STORE_SECRET_ACCESS_KEY"):
        yield "WARMSET_STORE_ACCESS_KEY_ID and WARMSET_STORE_SECRET_ACCESS_KEY must be set together."
    if _is_set("WARMSET_OIDC_ISSUER") != _is_set("WARMSET_OIDC_CLIENT_ID"):
        yield "WARMSET_OIDC_ISSUER and _CLIENT_ID must be set together."


def _is_set(name: str) -> bool:
    return bool(os.environ.get(name, "").strip())


def _home(environ: Mapping[str, str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(environ.get("WARMSET_HOME") or "~/.local/share/warmset")))


def from_env_file(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables in WARMSET_ENV_FILE that `environ` lacks. Its lines are quoted as for a shell."""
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
    home = _home(environ)
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        disk.make_dir(home, 0o755)  # Other users of this machine read the cache inside it.
    for name, file in _KEY_FILES.items():
        if not environ.get(name) and not (home / file).exists():
            key = Fernet.generate_key().decode() if name == "WARMSET_ENCRYPTION_KEYS" else secrets.token_urlsafe(48)
            key = (given or {}).get(name.removeprefix("WARMSET_"), key)
            disk.write_atomically(home / file, f"{key}\n".encode(), 0o600)


def misspelling_hints(environ: Mapping[str, str]) -> list[str]:
    """Return a "did you mean" line for each unknown variable whose name is close to a setting's."""
    known = [name.removeprefix("WARMSET_") for name in VARIABLES]
    names = (name.removeprefix("WARMSET_") for name in environ if name.startswith("WARMSET_"))
    return [
        f"WARMSET_{name} is not a setting. Did you mean WARMSET_{near}?"
        for name in names
        if name not in (*known, *_CLIENT_NAMES) and not name.startswith(("DATA_", "OUTPUT_"))
        for near in difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    ]
