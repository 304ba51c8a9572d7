"""For readers that start before a version is ready, or that see no cache. They name files by row."""

from typing import Any

from rest_framework import serializers

from caching.index import PAGE_ROWS
from hub import downloads, traffic
from hub.actions import wants
from hub.api.base import MAX_PAGE, Input, operation, text
from hub.api.caches import MountSerializer
from hub.api.datasets import RefInput
from hub.api.files import VersionView
from hub.api.placements import PlacementSerializer, Seen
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
    mounts = MountSerializer(many=True, help_text="Of the caller's clusters. A machine with none reads from afar.")


class IndexQuery(RefInput):
    page = _number(default=0)


class RowsInput(RefInput):
    rows = _rows()


class ContentsInput(RowsInput):
    start = _number(default=0)
    stop = _number(required=False)


class LinkSerializer(serializers.Serializer):
    url = serializers.CharField(allow_null=True, help_text="Null where the file must be read through the hub.")
    etag = serializers.CharField(allow_null=True, help_text="Send it, quoted, as If-Match.")
    sha256 = serializers.CharField(allow_null=True)


class LinksSerializer(serializers.Serializer):
    links = LinkSerializer(many=True)


class WantInput(Input):
    alias = text()
    rows = _rows(default=list)
    waiting = serializers.BooleanField(default=False, help_text="A reader is held up by the first row.")


class Reading(VersionView):
    @operation("begin_reading", query=RefInput, reply=ReadingSerializer)
    def get(self, ref: str) -> Any:
        """What a reader must know first. It caches nothing."""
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
        """For N files: N + 1 little-endian 32-bit offsets into the text after them. A file is `PATH` NUL `SIZE`."""
        return downloads.raw(streams.index_page(self.version(ref), page))


class Links(VersionView):
    @traffic.bulk
    @operation("sign_links", body=RowsInput, reply=LinksSerializer, repeatable=True, scope=Scope.READ)
    def post(self, ref: str, rows: list[int]) -> Any:
        """Links straight to the bucket, which last five minutes."""
        return {"links": streams.links(self.actor, self.version(ref), rows)}


class Contents(VersionView):
    @traffic.download
    @operation("get_contents", body=ContentsInput, media=_BYTES, repeatable=True, scope=Scope.READ)
    def post(self, ref: str, rows: list[int], start: int, stop: int | None = None) -> Any:
        """These files, or that range of each, one after another, through the hub. At most 32 MiB."""
        return downloads.raw(streams.contents(self.version(ref), rows, start, stop))


class Wants(VersionView):
    @operation("want_files", body=WantInput, reply=PlacementSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, id: int, **fields: Any) -> Seen:
        """Move files to the front of an input's fill. They appear under the reply's `partial_path`."""
        item = wants.want(self.actor, id, **fields)
        placement = item.placement  # As it was then, so that `filling` means that the rows were taken.
        return Seen(placement, placement.mount_for(item.run.cluster_id), item.hit, withheld=not item.ready_at)
