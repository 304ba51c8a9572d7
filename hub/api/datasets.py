from typing import Any

from rest_framework import serializers

from hub.actions import datasets, deletion
from hub.api.base import MAX_PAGE, Input, PageQuery, View, exact, operation, page, page_of, text
from hub.models import Dataset, Version
from hub.reads import datasets as reads

REF_HELP = "team/name, with @v3, @TAG or @sha256:DIGEST, or alone for the latest."


class DatasetSerializer(serializers.Serializer):
    name = serializers.CharField(source="full_name")
    latest = serializers.SerializerMethodField()
    files = serializers.IntegerField(source="latest_files", allow_null=True)
    bytes = serializers.IntegerField(source="latest_bytes", allow_null=True)
    updated_at = serializers.DateTimeField(source="latest_created_at", allow_null=True)

    def get_latest(self, dataset: Any) -> str | None:
        return f"{dataset.full_name}@v{dataset.latest_number}" if dataset.latest_number else None


class VersionSerializer(serializers.Serializer):
    ref = serializers.CharField()
    number = serializers.IntegerField()
    digest = serializers.CharField()
    files = serializers.IntegerField()
    bytes = serializers.IntegerField()
    tags = serializers.SerializerMethodField()
    message = serializers.CharField()
    origin = serializers.CharField(help_text="Where it was imported from. Empty for a push.")
    created_by = serializers.CharField(source="created_by.username")
    created_at = serializers.DateTimeField()

    def get_tags(self, version: Version) -> list[str]:
        return [tag.name for tag in version.tags.all()]


class FileSerializer(serializers.Serializer):
    path = serializers.CharField()
    size = serializers.IntegerField()
    sha256 = serializers.CharField(allow_null=True, help_text="For an import from a bucket, known after a first fill.")


class FilePageSerializer(serializers.Serializer):
    ref = serializers.CharField(help_text="Ask for later pages by this, in case a tag moves.")
    results = FileSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class ChangeSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(["added", "removed", "changed"])
    path = serializers.CharField()
    old_size = serializers.IntegerField(allow_null=True)
    new_size = serializers.IntegerField(allow_null=True)


class DiffSerializer(serializers.Serializer):
    old = serializers.CharField()
    new = serializers.CharField()
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    changed = serializers.IntegerField()
    changes = ChangeSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class DeletedSerializer(serializers.Serializer):
    deleted = serializers.ListField(child=serializers.CharField())


class DatasetInput(Input):
    dataset = text()


class VersionsQuery(PageQuery, DatasetInput):
    pass


class RefInput(Input):
    ref = text(help_text=REF_HELP)


class PathPageQuery(Input):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=MAX_PAGE)
    after = exact(default="", allow_blank=True, help_text="The last page's `next`.")


class FilesQuery(RefInput, PathPageQuery):
    prefix = exact(default="", allow_blank=True)


class DiffQuery(PathPageQuery):
    old = text(help_text=REF_HELP)
    new = text(help_text=REF_HELP)


class TagInput(RefInput):
    tag = text()


class Datasets(View):
    @operation("list_datasets", query=PageQuery, reply=page_of(DatasetSerializer))
    def get(self, **paging: int) -> Any:
        return page(Dataset.objects.visible_to(self.actor).select_related("team").with_latest(), **paging)


class Versions(View):
    @operation("list_versions", query=VersionsQuery, reply=page_of(VersionSerializer))
    def get(self, dataset: str, **paging: int) -> Any:
        """Newest first."""
        versions = Dataset.objects.visible_to(self.actor).named(dataset).versions.filter(deleted_at=None)
        return page(versions.select_related("created_by").prefetch_related("tags"), **paging)


class Resolve(View):
    @operation("resolve_version", query=RefInput, reply=VersionSerializer)
    def get(self, ref: str) -> Version:
        """The version that a reference names now."""
        return Dataset.objects.visible_to(self.actor).resolve(ref)


class Files(View):
    @operation("list_files", query=FilesQuery, reply=FilePageSerializer)
    def get(self, ref: str, **paging: Any) -> Any:
        """Sorted by the path's UTF-8 bytes."""
        version = Dataset.objects.visible_to(self.actor).resolve(ref)
        entries, following = reads.files(version, **paging)
        return {"ref": version.ref, "results": entries, "next": following}


class Diff(View):
    @operation("diff_versions", query=DiffQuery, reply=DiffSerializer)
    def get(self, old: str, new: str, **paging: Any) -> reads.Diff:
        """The counts cover every file, and `changes` one page."""
        visible = Dataset.objects.visible_to(self.actor)
        return reads.diff(visible.resolve(old), visible.resolve(new), **paging)


class Tags(View):
    @operation("tag_version", body=TagInput, reply=VersionSerializer)
    def post(self, ref: str, tag: str) -> Version:
        """Give a version a tag, taking it from any other version of the dataset."""
        return datasets.tag_version(self.actor, ref, tag)


class DeleteVersion(View):
    @operation("delete_version", body=RefInput, reply=DeletedSerializer)
    def post(self, ref: str) -> Any:
        """Refused while it is in use. Its cached copies are evicted."""
        return {"deleted": [version.ref for version in deletion.delete_version(self.actor, ref)]}


class DeleteDataset(View):
    @operation("delete_dataset", body=DatasetInput, reply=DeletedSerializer)
    def post(self, dataset: str) -> Any:
        """Every version, or none if any is in use."""
        return {"deleted": [version.ref for version in deletion.delete_dataset(self.actor, dataset)]}
