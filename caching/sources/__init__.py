"""Places where data already lives. Each kind is one module behind the `Source` protocol."""

from collections.abc import Mapping
from functools import lru_cache

from caching.sources.base import Address, FileFault, Reader, Source, parse_address
from caching.sources.folder import FolderSource
from caching.sources.s3 import S3Source

__all__ = ["Address", "FileFault", "Reader", "Source", "open_source", "parse_address"]


def open_source(number: int, name: str, url: str, settings: Mapping[str, str]) -> Source:
    """`number` goes into the entries that it lists, and `name` into its errors."""
    address = parse_address(url)
    if address.kind == "s3":
        return _s3_source(number, name, address.bucket, frozenset(settings.items()))
    return FolderSource(number, name, address.path)


@lru_cache(maxsize=4)
def _s3_source(number: int, name: str, bucket: str, settings: frozenset[tuple[str, str]]) -> S3Source:
    """Kept from one slice to the next, for its open connections. Only a few, since a boto3 client takes 15 MB."""
    return S3Source(number, name, bucket, dict(settings))
