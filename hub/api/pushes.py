"""Routes for uploading a version. docs/api.md describes the protocol."""

import re
from collections.abc import Iterator
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from caching.errors import WarmsetError
from caching.store.contents import PART_BYTES
from hub import traffic
from hub.actions.catalog import pushes
from hub.api.base import MAX_PAGE, Input, View, exact, operation, optional, text
from hub.api.imports import NewVersionInput
from hub.api.jobs import JobSerializer
from hub.errors import TooLarge
from hub.models import Job

_BATCH_BYTES = 2 * PART_BYTES
_BATCH_FILES = 10_000
_FILE_HEADER = re.compile(rb"([0-9a-f]{64}) (\d{1,9})\n")
_BINARY = {"application/octet-stream": OpenApiTypes.BINARY}


class PushInput(NewVersionInput):
    base = optional(help_text="A version to start from. The pages then hold only what is added, replaced or removed.")
    if_latest = serializers.BooleanField(
        required=False, help_text="Fail if the dataset has a later version than `base`."
    )


class PushSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    part_bytes = serializers.IntegerField(help_text="A larger file is sent in parts of this size.")


class EarlierInput(Input):
    sha256 = serializers.RegexField(r"^[0-9a-f]{64}$")
    fingerprint = text(64, required=False, allow_null=True, help_text="As `list_checksums` gave it.")


class DeletedFileInput(Input):
    path = exact(8192)
    was = EarlierInput()


class LocalFileInput(Input):
    path = exact(8192)
    size = serializers.IntegerField(min_value=0, max_value=2**43)
    sha256 = serializers.RegexField(r"^[0-9a-f]{64}$")
    was = EarlierInput(required=False, help_text="From a working copy: the file before the edit. A new file has none.")


class InvalidFileInput(Input):
    path = exact(32768)
    reason = text()


class PushPageInput(Input):
    files = serializers.ListField(child=LocalFileInput(), default=list, max_length=MAX_PAGE)
    remove = serializers.ListField(child=exact(8192), default=list, max_length=MAX_PAGE, help_text="Files or folders.")
    keep = serializers.ListField(
        child=exact(8192),
        default=list,
        max_length=MAX_PAGE,
        help_text="If any page lists paths here, the base's other files are dropped.",
    )
    invalid = serializers.ListField(
        child=InvalidFileInput(), default=list, max_length=MAX_PAGE, help_text="What the client could not read."
    )
    deleted = serializers.ListField(
        child=DeletedFileInput(), default=list, max_length=MAX_PAGE, help_text="Files deleted from a working copy."
    )


class WantedSerializer(serializers.Serializer):
    sha256 = serializers.CharField()
    parts = serializers.ListField(
        child=serializers.IntegerField(), allow_null=True, help_text="Null means the whole file."
    )


class PushPageSerializer(serializers.Serializer):
    wanted = WantedSerializer(many=True)


class SampleRulesInput(Input):
    pair_by = optional(help_text="`stem` or `name`: keep the files of a sample together.")
    table = exact(required=False, help_text="A CSV, JSON Lines, Parquet or COCO file of the version, to be filtered.")
    file_columns = serializers.ListField(
        child=exact(1024),
        required=False,
        max_length=20,
        help_text="Those that name files. By default they are detected.",
    )
    group_by = optional(help_text="A column, or `folder`. Samples with one value stay together.")
    stratify_by = optional(help_text="A column, or `folder`, whose classes are balanced.")
    shared = serializers.ListField(
        child=exact(1024), required=False, max_length=1000, help_text="Globs of files to always take."
    )
    seed = serializers.IntegerField(
        required=False,
        min_value=-(2**63),
        max_value=2**63 - 1,
        help_text="By default 0 for a subset, and for a split the lowest that no ancestor's split used.",
    )


class SubsetInput(SampleRulesInput):
    where = serializers.ListField(child=text(4096), required=False, max_length=20, help_text="Such as `age >= 18`.")
    include = serializers.ListField(child=exact(1024), required=False, max_length=1000)
    exclude = serializers.ListField(child=exact(1024), required=False, max_length=1000)
    split = optional(help_text="One side, such as `0:80%` or `80:100%`.")
    sample = optional(help_text="A share such as `1%`, or a number of files.")
    stratify = serializers.BooleanField(required=False, help_text="Sample each folder by itself.")


class WorkingCopyInput(Input):
    ref = text(help_text="The version that the copy was made from, as team/name@vN.")
    digest = text(help_text="That version's digest.")
    force = serializers.BooleanField(default=False, help_text="Replace files that others have changed meanwhile.")


class CommitInput(Input):
    working_copy = WorkingCopyInput(
        required=False, help_text="The pages hold a working copy's changes. They are applied to the latest version."
    )
    subset = SubsetInput(required=False, help_text="Makes a subset of the base, which copies nothing.")
    pages = serializers.IntegerField(min_value=0, max_value=2**31, help_text="How many were sent, numbered from 0.")


class CommitSerializer(serializers.Serializer):
    job = JobSerializer(allow_null=True, help_text="Null if the push has not been committed.")


class Pushes(View):
    @operation("open_push", body=PushInput, reply=PushSerializer, status=201)
    def post(self, **fields: Any) -> Any:
        """Open a push. Then send the pages of its file list, send the contents that the replies ask for, and commit."""
        return {"id": pushes.open_push(self.actor, **fields).id, "part_bytes": PART_BYTES}


class Page(View):
    @traffic.bulk
    @operation("put_push_page", body=PushPageInput, reply=PushPageSerializer)
    def put(self, id: int, number: int, **fields: Any) -> Any:
        """Send one page of the file list. The reply names the contents that the team's store does not have yet."""
        return {"wanted": pushes.add_page(pushes.find_push(self.actor, id), number, **fields)}


class Contents(View):
    @traffic.upload(_BATCH_BYTES)
    @extend_schema(request=_BINARY)
    @operation("send_contents", status=204, repeatable=True)
    def post(self, id: int) -> None:
        """Send small files together, up to 32 MiB. Each is a line `SHA256 SIZE`, then that many bytes."""
        push = pushes.find_push(self.actor, id)
        pushes.add_contents(push, _unpack(_body(self, _BATCH_BYTES)))


class Part(View):
    @traffic.upload(PART_BYTES)
    @extend_schema(request=_BINARY)
    @operation("put_part", status=204)
    def put(self, id: int, sha256: str, number: int) -> None:
        """Send one part of a large file."""
        push = pushes.find_push(self.actor, id)
        pushes.add_part(push, sha256, number, _body(self, PART_BYTES))


class Commit(View):
    @operation("get_push_commit", reply=CommitSerializer)
    def get(self, id: int) -> Any:
        """Get the job that a push's commit started. A client that was interrupted learns the outcome from it."""
        return {"job": pushes.find_push(self.actor, id).job}

    @operation("commit_push", body=CommitInput, reply=JobSerializer, status=202)
    def post(self, id: int, **fields: Any) -> Job:
        """Start the job that turns a push into a version. The job's result names the version."""
        return pushes.commit_push(self.actor, id, **fields)


def _body(view: View, limit: int) -> bytes:
    length = view.request.headers.get("Content-Length") or ""
    if not length.isdigit():
        raise WarmsetError("length_needed", "An upload needs a Content-Length header.")
    if int(length) > limit:
        raise TooLarge(f"This body may be at most {limit // 2**20} MiB. Send less at a time.")
    data: bytes = view.request.stream.read(int(length)) if view.request.stream else b""
    if len(data) != int(length):
        raise WarmsetError("body_cut_short", "The request's body ended early. Send it again.")
    return data


def _unpack(body: bytes) -> Iterator[tuple[str, memoryview]]:
    """Yield the SHA-256 and the bytes of each file in a batch."""
    view, position = memoryview(body), 0
    for _ in range(_BATCH_FILES + 1):
        if position == len(body):
            return
        header = _FILE_HEADER.match(body, position)
        if not header or (position := header.end() + int(header[2])) > len(body):
            raise WarmsetError("invalid_batch", "Each file in a batch is a line `SHA256 SIZE`, then that many bytes.")
        yield header[1].decode(), view[header.end() : position]
    raise TooLarge(f"A batch may hold at most {_BATCH_FILES:,} files. Send fewer at a time.")
