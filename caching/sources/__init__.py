"""Places where data already lives. Each kind is one module behind the `Source` protocol."""

from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module

from caching.sources.addresses import Address, parse_address
from caching.sources.base import FileFault, Reader, Source
from caching.sources.folder import FolderSource
from caching.sources.s3 import S3Source

__all__ = ["Address", "FileFault", "Reader", "Source", "open_source", "parse_address"]

# Imported on first use, since each brings libraries that most processes never need.
_CLASSES = {
    "gs": "gcs.GcsSource",
    "az": "azure.AzureSource",
    "hf": "hugging_face.HuggingFaceSource",
    "web": "web.WebSource",
}


def open_source(number: int, name: str, url: str, settings: Mapping[str, str]) -> Source:
    """Return the source at `url`. `number` goes into the entries that it lists, and `name` into its errors."""
    address = parse_address(url)
    if address.kind == "folder":
        return FolderSource(number, name, address.path)
    return _remote_source(number, name, address, frozenset(settings.items()))


@lru_cache(maxsize=4)
def _remote_source(number: int, name: str, address: Address, settings: frozenset[tuple[str, str]]) -> Source:
    """Return a source that is cached between slices, to reuse its connections and tokens.

    Only a few are cached, since each holds open connections.
    """
    if address.kind == "s3":
        return S3Source(number, name, address.bucket, dict(settings))
    module, _, kind = _CLASSES[address.kind].partition(".")
    source: Source = getattr(import_module(f"{__name__}.{module}"), kind)(number, name, address, dict(settings))
    return source
