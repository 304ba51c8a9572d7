"""Routes for streaming readers, which start before a version is ready or cannot reach a cache.

These routes identify a file by its row in the version's manifest.
"""

from typing import Any

from rest_framework import serializers

from caching.manifests.reader_index import PAGE_ROWS
from hub import downloads, traffic
from hub.actions.fills import prefetch
from hub.actions.runs import runs
from hub.api.base import MAX_PAGE, Input, operation, text
from hub.api.caches import MountSerializer
from hub.api.datasets import RefInput
from hub.api.files import VersionView
from hub.api.placements import MountedPlacement, PlacementSerializer
from hub.models import Cluster, Mount, Scope
from hub.reads import streams

_BYTES = ["application/octet-stream"]


def _number(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**62, **options)


def _rows(**options: Any) -> serializers.ListField:
    hint = "Files by their place in the version's list, from 0."
    return serializers.ListField(child=_number(), max_length=MAX_PAGE, help_text=hint, **options)


class ReadingSerializer(serializers.Serializer):
    ref = serializers.CharField(source="version.ref")
    digest = serializers.CharField(source="version.digest")
    files = serializers.IntegerField(source="version.files")
    bytes = serializers.IntegerField(source="version.bytes")
    created_at = serializers.DateTimeField(source="version.created_at")
    page_rows = serializers.IntegerField(help_text="Files in each page of its index.")
    mounts = MountSerializer(many=True, help_text="The caller's clusters' mounts. Without one, read remotely.")


class IndexQuery(RefInput):
    page = _number(default=0)


class RowsInput(RefInput):
    rows = _rows()


class ContentsInput(RowsInput):
    start = _number(default=0)
    stop = _number(required=False)


class PackedLinkSerializer(serializers.Serializer):
    url = serializers.CharField()
    range = serializers.CharField(help_text="Send exactly this as the Range header. The reply is the whole file.")


class LinkSerializer(serializers.Serializer):
    url = serializers.CharField(allow_null=True, help_text="If this and `packed` are null, read through the hub.")
    packed = PackedLinkSerializer(allow_null=True, help_text="Takes the place of `url` for a file in a pack.")
    etag = serializers.CharField(allow_null=True, help_text="Send it, quoted, as If-Match.")
    sha256 = serializers.CharField(allow_null=True)
    stored = serializers.BooleanField(help_text="Whether the file is in the hub's store, and not in a source.")


class LinksSerializer(serializers.Serializer):
    links = LinkSerializer(many=True)


class WantInput(Input):
    alias = text()
    rows = _rows(default=list)
    waiting = serializers.BooleanField(default=False, help_text="A reader is blocked on the first row.")


class Reading(VersionView):
    @operation("begin_reading", query=RefInput, reply=ReadingSerializer)
    def get(self, ref: str) -> Any:
        """Get what a streaming reader needs before it starts: the version's size, and the mounts. It starts no fill."""
        mounts = Mount.objects.filter(cluster__in=Cluster.objects.visible_to(self.actor), cache__removed_at=None)
        return {
            "version": self.version(ref),
            "page_rows": PAGE_ROWS,
            "mounts": mounts.select_related("cache", "cluster"),
        }


class Index(VersionView):
    @traffic.download
    @operation("get_index_page", query=IndexQuery, media=_BYTES)
    def get(self, ref: str, page: int) -> Any:
        """Get one page of a version's paths and sizes, in binary.

        A page of N files has N + 1 little-endian 32-bit offsets, then the text that they point into. Each file is
        `PATH` NUL `SIZE`.
        """
        return downloads.raw(streams.index_page(self.version(ref), page))


class Links(VersionView):
    @traffic.bulk
    @operation("sign_links", body=RowsInput, reply=LinksSerializer, repeatable=True, scope=Scope.READ)
    def post(self, ref: str, rows: list[int]) -> Any:
        """Get signed links that read these files straight from their bucket. A link lasts five minutes."""
        return {"links": streams.links(self.actor, self.version(ref), rows)}


class Contents(VersionView):
    @traffic.download
    @operation("get_contents", body=ContentsInput, media=_BYTES, repeatable=True, scope=Scope.READ)
    def post(self, ref: str, rows: list[int], start: int, stop: int | None = None) -> Any:
        """Download these files, or the same byte range of each, concatenated. A reply holds at most 32 MiB."""
        return downloads.raw(streams.contents(self.version(ref), rows, start, stop))


class Wants(VersionView):
    @operation("want_files", body=WantInput, reply=PlacementSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, id: int, **fields: Any) -> MountedPlacement:
        """Ask the fill of a run's input to fetch these files first. They appear under the reply's `partial_path`."""
        item = prefetch.request_files(self.actor, id, **fields)
        runs.note_streaming(item.run)
        placement = item.placement  # Not reloaded, so that `filling` means that the request was accepted.
        return MountedPlacement(
            placement, placement.mount_for(item.run.cluster_id), item.hit, withheld=not item.ready_at
        )
