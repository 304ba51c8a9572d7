"""Places where data already lives. Each kind is one module behind the `Source` protocol."""

from collections.abc import Mapping

from caching.sources.base import Address, FileFault, Reader, Source, parse_address
from caching.sources.folder import FolderSource
from caching.sources.s3 import S3Source

__all__ = ["Address", "FileFault", "Reader", "Source", "open_source", "parse_address"]


def open_source(number: int, name: str, url: str, settings: Mapping[str, str]) -> Source:
    """`number` goes into the entries that it lists, and `name` into its errors."""
    address = parse_address(url)
    if address.kind == "s3":
        return S3Source(number, name, address.bucket, settings)
    return FolderSource(number, name, address.path)
