"""Routes that list, compare, preview and download the files of a version."""

from typing import Any

from rest_framework import serializers

from caching.previews import Options, Preview
from caching.previews.base import DELIMITERS
from caching.previews.text import ENCODINGS
from hub import downloads, traffic
from hub.api.base import MAX_PAGE, Input, View, exact, operation, text
from hub.api.datasets import REF_HELP, RefInput
from hub.models import Scope, Version
from hub.reads import datasets as reads
from hub.reads import references, rows
from hub.reads.files import File

KINDS = ["added", "removed", "changed"]


class FileSerializer(serializers.Serializer):
    path = serializers.CharField()
    size = serializers.IntegerField()
    sha256 = serializers.CharField(allow_null=True, help_text="For an import from a bucket, known after a first fill.")


class FilePageSerializer(serializers.Serializer):
    ref = serializers.CharField(help_text="Use this for later pages, in case a tag moves.")
    results = FileSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class ChildSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="A folder's name ends with a slash.")
    size = serializers.IntegerField()
    files = serializers.IntegerField(allow_null=True, help_text="Under a folder, at any depth.")


class FolderPageSerializer(FilePageSerializer):
    results = ChildSerializer(many=True)  # type: ignore[assignment]


class TypeSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="Such as `jpg`. Empty for names with no ending, and `*` for all the rest.")
    files = serializers.IntegerField()
    bytes = serializers.IntegerField()


class TypesSerializer(serializers.Serializer):
    ref = serializers.CharField()
    types = TypeSerializer(many=True)


class ChangeSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(KINDS)
    path = serializers.CharField()
    old_size = serializers.IntegerField(allow_null=True)
    new_size = serializers.IntegerField(allow_null=True)


class DiffSerializer(serializers.Serializer):
    old = serializers.CharField()
    new = serializers.CharField()
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    changed = serializers.IntegerField()
    not_compared = serializers.IntegerField(help_text="Files of equal size, of which a version has no hash yet.")
    not_compared_paths = serializers.ListField(child=serializers.CharField(), help_text="The first 100.")
    unhashed = serializers.ListField(child=serializers.CharField(), help_text="Warm these versions to compare them.")
    changed_tables = serializers.ListField(child=serializers.CharField(), help_text="The first 10, for `diff_rows`.")
    changes = ChangeSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class RowChangeSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(KINDS)
    old = serializers.ListField(child=serializers.CharField(), allow_null=True)
    new = serializers.ListField(child=serializers.CharField(), allow_null=True)


class RowDiffSerializer(serializers.Serializer):
    path = serializers.CharField()
    key = serializers.CharField(allow_null=True, help_text="Without one, a changed row counts as removed and added.")
    columns = serializers.ListField(child=serializers.CharField(), help_text="Those that both versions have.")
    added_columns = serializers.ListField(child=serializers.CharField())
    removed_columns = serializers.ListField(child=serializers.CharField())
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    changed = serializers.IntegerField()
    rows = RowChangeSerializer(many=True, help_text="The first 100.")
    problem = serializers.CharField(help_text="Why the rows were not compared, if they were not.")


class KindsSerializer(serializers.Serializer):
    ref = serializers.CharField()
    kinds = serializers.ListField(child=serializers.CharField(allow_null=True), help_text="`file`, `folder` or null.")


class PreviewSerializer(serializers.Serializer):
    kind = serializers.CharField(help_text="table, text, image, archive or none. More may come.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Warnings, or why there is no preview.")
    text = serializers.CharField()
    preamble = serializers.ListField(child=serializers.CharField(), help_text="The lines above a table's header.")
    columns = serializers.ListField(child=serializers.CharField())
    types = serializers.ListField(child=serializers.CharField())
    rows = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    total_rows = serializers.IntegerField(allow_null=True)
    whole = serializers.BooleanField(help_text="No row or line is left out.")
    has_more = serializers.BooleanField(help_text="A larger `offset` may give more rows.")
    encoding = serializers.CharField()
    delimiter = serializers.CharField()


class PathPageQuery(Input):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=MAX_PAGE)
    after = exact(default="", allow_blank=True, help_text="The last page's `next`.")


class FilesQuery(RefInput, PathPageQuery):
    prefix = exact(default="", allow_blank=True)


class FolderQuery(RefInput, PathPageQuery):
    folder = exact(default="", allow_blank=True)


class DiffQuery(PathPageQuery):
    old = text(help_text=REF_HELP)
    new = text(help_text=REF_HELP)
    kind = serializers.ChoiceField(KINDS, required=False, help_text="List only these changes.")


class RowDiffQuery(Input):
    old = text(help_text=REF_HELP)
    new = text(help_text=REF_HELP)
    path = exact()
    key = exact(
        1024, default="", allow_blank=True, help_text="The column that identifies a row. By default it is detected."
    )


class PathsInput(RefInput):
    paths = serializers.ListField(child=exact(8192, allow_blank=True), max_length=MAX_PAGE)


class FileQuery(RefInput):
    path = exact()


class PreviewQuery(FileQuery):
    encoding = serializers.ChoiceField(list(ENCODINGS), required=False)
    delimiter = serializers.ChoiceField(list(DELIMITERS), required=False)
    header_line = serializers.IntegerField(required=False, min_value=0, max_value=1000, help_text="0 for none.")
    as_text = serializers.BooleanField(required=False)
    offset = serializers.IntegerField(
        required=False, min_value=0, max_value=10**9, help_text="Rows of a table to skip."
    )


class PictureQuery(FileQuery):
    edge = serializers.IntegerField(default=256, min_value=16, max_value=2048, help_text="The largest side, in pixels.")


class VersionView(View):
    def version(self, ref: str) -> Version:
        return references.resolve(self.actor, ref)


class Files(VersionView):
    @traffic.bulk
    @operation("list_files", query=FilesQuery, reply=FilePageSerializer)
    def get(self, ref: str, **paging: Any) -> Any:
        """List a version's files, sorted by the UTF-8 bytes of their paths."""
        entries, following = reads.files(version := self.version(ref), **paging)
        return {"ref": version.ref, "results": entries, "next": following}


class Folder(VersionView):
    @traffic.bulk
    @operation("list_folder", query=FolderQuery, reply=FolderPageSerializer)
    def get(self, ref: str, folder: str, **paging: Any) -> Any:
        """List one folder of a version: its subfolders, then its files."""
        children, following = reads.children(version := self.version(ref), folder=reads.as_folder(folder), **paging)
        return {"ref": version.ref, "results": children, "next": following}


class Match(VersionView):
    @traffic.bulk
    @operation("match_paths", body=PathsInput, reply=KindsSerializer, repeatable=True, scope=Scope.READ)
    def post(self, ref: str, paths: list[str]) -> Any:
        """Tell what each path names in a version. Paths are read as in a push's `keep` and `remove`."""
        return {"ref": (version := self.version(ref)).ref, "kinds": reads.kinds_of(version, paths)}


class Types(VersionView):
    @traffic.bulk
    @operation("list_file_types", query=RefInput, reply=TypesSerializer)
    def get(self, ref: str) -> Any:
        """List a version's file types with their totals, largest first."""
        return {"ref": (version := self.version(ref)).ref, "types": reads.types(version)}


class Diff(VersionView):
    @traffic.bulk
    @operation("diff_versions", query=DiffQuery, reply=DiffSerializer)
    def get(self, old: str, new: str, **paging: Any) -> reads.Diff:
        """Compare two versions. The counts cover every file, and `changes` holds one page."""
        return reads.diff_page(self.version(old), self.version(new), **paging)


class RowDiff(VersionView):
    @traffic.bulk
    @operation("diff_rows", query=RowDiffQuery, reply=RowDiffSerializer)
    def get(self, old: str, new: str, path: str, key: str) -> Any:
        """Compare the rows of a CSV, JSON Lines or Parquet file of up to 16 MiB in two versions."""
        return rows.changed_rows(self.version(old), self.version(new), path, key)


class FilePreview(VersionView):
    @traffic.bulk
    @operation("preview_file", query=PreviewQuery, reply=PreviewSerializer)
    def get(self, ref: str, path: str, **options: Any) -> Preview:
        """Preview the start of a file, whether or not it is cached. It reads at most 16 MiB."""
        return File(self.version(ref), path).preview(Options(**options))


class Picture(VersionView):
    @traffic.bulk
    @operation("get_picture", query=PictureQuery, media=downloads.PICTURE_TYPES)
    def get(self, ref: str, path: str, edge: int) -> Any:
        """Get an image file, scaled down to at most `edge` pixels wide and high."""
        return downloads.picture(File(self.version(ref), path), edge)


class Content(VersionView):
    @traffic.download
    @operation("get_content", query=FileQuery, media=["application/octet-stream"])
    def get(self, ref: str, path: str) -> Any:
        """Download one file through the hub. If its bytes do not match the version, the reply is cut short.

        A `Range` header with one range gets 206. The `ETag` never changes for a file of a version, and works with
        `If-Match`, `If-None-Match` and `If-Range`.
        """
        return downloads.content(self.request._request, File(self.version(ref), path))
