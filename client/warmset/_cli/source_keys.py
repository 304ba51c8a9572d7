"""A source's endpoint and keys, from the variables that its maker's own tools read."""

import os
from pathlib import Path

_AZURE = ("az", "azure")
_GOOGLE = ("gs", "gcs")


def needs_keys(url: str) -> bool:
    return _scheme(url) in ("s3", "s3a", *_GOOGLE, *_AZURE)


def place_of(url: str) -> dict[str, str | None]:
    scheme = _scheme(url)
    if scheme in _AZURE:
        parts = _connection_string()
        account = parts.get("AccountName") or _variable("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME")
        usual = account and f"https://{account}.blob.{parts.get('EndpointSuffix', 'core.windows.net')}"
        return {"endpoint": parts.get("BlobEndpoint") or usual}
    if scheme.startswith("s3"):
        endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        return {"endpoint": endpoint, "region": _variable("AWS_REGION", "AWS_DEFAULT_REGION")}
    if scheme in _GOOGLE:
        return {"endpoint": _variable("STORAGE_EMULATOR_HOST")}
    return {"endpoint": _variable("HF_ENDPOINT")} if scheme == "hf" else {}


def keys_for(url: str) -> dict[str, str]:
    """Only those of its own kind. The hub says which are lacking."""
    scheme, found = _scheme(url), {}
    if scheme.startswith("s3"):
        found = {n: _variable(f"AWS_{n.upper()}") for n in ("access_key_id", "secret_access_key", "session_token")}
    elif scheme in _GOOGLE and (file := _variable("GOOGLE_APPLICATION_CREDENTIALS")):
        found = {"service_account": Path(file).read_text("utf-8-sig", "replace")}
    elif scheme in _AZURE:
        parts = _connection_string()
        key = parts.get("AccountKey") or _variable("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY")
        signature = parts.get("SharedAccessSignature") or _variable("AZURE_STORAGE_SAS_TOKEN")
        found = {"sas_token": signature} if signature else {"account_key": key}
    elif scheme in ("hf", "http", "https"):
        found = {"token": _variable("HF_TOKEN" if scheme == "hf" else "WARMSET_SOURCE_TOKEN")}
    return {name: value for name, value in found.items() if value}


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower() if "://" in url else ""


def _connection_string() -> dict[str, str]:
    pairs = (part.strip().partition("=") for part in os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    return {name: value for name, _, value in pairs}


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
