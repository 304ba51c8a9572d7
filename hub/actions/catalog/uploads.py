"""Uploads from a browser, which cannot hash large files itself. Each is one page of a push, and is hashed here."""

import hashlib
import json
from collections.abc import Iterator
from typing import IO

from caching.errors import WarmsetError
from caching.store.contents import PART_BYTES, Contents
from hub import storage
from hub.actions.catalog import pushes
from hub.errors import TooLarge
from hub.models import Push

MAX_FILES, MAX_BYTES = 1000, 5 * 2**30
LIST_BYTES = 2 * 2**20


def add_upload(push: Push, number: int, body: IO[bytes]) -> None:
    """Add one page to the push, and store the contents that the team lacks.

    `body` is a line of JSON, `[[PATH, SIZE], ...]`, followed by those files' bytes. It is read twice.
    """
    files, spans = [], {}
    listed = parse_file_list(body.readline(LIST_BYTES))
    if len(listed) > MAX_FILES or sum(size for _, size in listed) > MAX_BYTES:
        raise TooLarge(
            "A browser can upload files of up to 5 GiB, 1,000 at a time. For larger ones, use `warmset push`."
        )
    for path, size in listed:
        start, digest = body.tell(), hashlib.sha256()
        for chunk in _read_exactly(body, size):
            digest.update(chunk)
        files.append({"path": path, "size": size, "sha256": digest.hexdigest()})
        spans[digest.hexdigest()] = (start, size)

    def content(sha256: str) -> Iterator[bytes]:
        body.seek(spans[sha256][0])
        return _read_exactly(body, spans[sha256][1])

    missing = [item["sha256"] for item in pushes.add_page(push, number, files, [], [])]
    contents = Contents(storage.store(), push.team_id)
    contents.add_whole((sha256, b"".join(content(sha256))) for sha256 in missing if spans[sha256][1] <= PART_BYTES)
    for sha256 in missing:
        if spans[sha256][1] > PART_BYTES:
            contents.add_large(sha256, content(sha256))


def parse_file_list(line: bytes) -> list[tuple[str, int]]:
    try:
        listed = [(path, size) for path, size in json.loads(line)]
        is_valid = all(isinstance(path, str) and type(size) is int and size >= 0 for path, size in listed)
    except (ValueError, TypeError, RecursionError):
        is_valid = False
    if not is_valid:
        raise WarmsetError("invalid_batch", "An upload begins with a line of JSON: [[PATH, SIZE], ...].")
    return listed


def _read_exactly(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield the next `size` bytes in chunks. Raises an error if the stream ends before that."""
    while size:
        if not (chunk := stream.read(min(size, 2**20))):
            raise WarmsetError("body_cut_short", "The upload ended early. Send it again.")
        size -= len(chunk)
        yield chunk
