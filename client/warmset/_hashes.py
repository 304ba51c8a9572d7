"""Reading and hashing a file in chunks, so that the caller can cancel between them."""

import hashlib
from collections.abc import Callable, Iterator


def chunks(location: str, check_cancelled: Callable[[], None] = lambda: None) -> Iterator[bytes]:
    with open(location, "rb", buffering=0) as stream:
        while chunk := stream.read(2**20):
            check_cancelled()
            yield chunk


def sha256_of(location: str, check_cancelled: Callable[[], None] = lambda: None) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(location, check_cancelled):
        digest.update(chunk)
    return digest.hexdigest()
