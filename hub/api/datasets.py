"""Routes for datasets, cards, versions and tags."""

from typing import Any

from rest_framework import serializers

from hub.actions import deletion
from hub.actions.caches import pack_sets
from hub.actions.catalog import cards, datasets, tags
from hub.api.base import Input, PageQuery, View, exact, filter_field, operation, page, page_of, text
from hub.api.paging import snapshot_page
from hub.models import Card, Dataset, Role, Version
from hub.reads import datasets as reads
from hub.reads import dependents, references

REF_HELP = "team/name, with @v3, @TAG or @sha256:DIGEST, or alone for the latest."


class DatasetSerializer(serializers.Serializer):
    name = serializers.CharField(source="full_name")
    public = serializers.BooleanField(help_text="It is shared with everyone.")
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
    protected_tags = serializers.SerializerMethodField(help_text="Those of its tags that only an owner can move.")
    message = serializers.CharField()
    origin = serializers.SerializerMethodField(
        help_text="Where it was imported from, or what it is a subset of. Empty for a push, or outside its team."
    )
    created_by = serializers.CharField(source="created_by.username")
    created_at = serializers.DateTimeField()

    def get_origin(self, version: Version) -> str:
        return version.origin_for(self.context["actor"])

    def get_tags(self, version: Version) -> list[str]:
        return [tag.name for tag in version.tags.all()]

    def get_protected_tags(self, version: Version) -> list[str]:
        return [tag.name for tag in version.tags.all() if tag.protected]


class DatasetUserSerializer(serializers.Serializer):
    username = serializers.CharField()
    runs = serializers.IntegerField()
    last_used_at = serializers.DateTimeField()
    newest = serializers.IntegerField(help_text="The number of the newest version that they read.")


class CardSerializer(serializers.Serializer):
    text = serializers.CharField(help_text="Markdown, with optional YAML front matter.")
    revision = serializers.IntegerField(help_text="0 if the dataset has no card.")


class PackingSerializer(serializers.Serializer):
    dataset = serializers.CharField(source="full_name")
    packed = serializers.BooleanField(help_text="Every warm and run of it also asks for packs.")


class DependentsSerializer(serializers.Serializer):
    dependents = serializers.ListField(child=serializers.CharField(), help_text="Each with what happens to it.")


class DeletedSerializer(DependentsSerializer):
    deleted = serializers.ListField(child=serializers.CharField())


class DatasetInput(Input):
    dataset = text()


class VersionsQuery(PageQuery, DatasetInput):
    pass


class RefInput(Input):
    ref = text(help_text=REF_HELP)


class DatasetsQuery(PageQuery):
    q = filter_field()
    team = filter_field()
    tag = filter_field()
    cluster = text(default="", allow_blank=True, help_text="Only those with a version ready there. `*` is any.")
    sort = serializers.ChoiceField(list(reads.SORTS), default="name")


class CardInput(DatasetInput):
    text = exact(2**21, allow_blank=True)
    revision = serializers.IntegerField(required=False, help_text="Fail if the card's revision has changed.")


class PackingInput(DatasetInput):
    packed = serializers.BooleanField()


class TagInput(RefInput):
    tag = text()
    protected = serializers.BooleanField(required=False, help_text="For owners. Without it, the tag stays as it is.")


class Datasets(View):
    @operation("list_datasets", query=DatasetsQuery, reply=page_of(DatasetSerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """List or search the datasets that you may read."""
        return page(lambda moment: reads.search(self.actor, moment, **filters), limit=limit, after=after)

    @operation("create_dataset", body=DatasetInput, reply=DatasetSerializer, status=201)
    def post(self, dataset: str) -> Dataset:
        """Create a dataset with no versions. An import or a push also creates its dataset if needed."""
        return Dataset.objects.with_latest().get(id=datasets.create_dataset(self.actor, dataset).id)


class DatasetCard(View):
    @operation("get_card", query=DatasetInput, reply=CardSerializer)
    def get(self, dataset: str) -> Card:
        """Get a dataset's card."""
        return getattr(Dataset.objects.visible_to(self.actor).named(dataset), "card", Card(revision=0))

    @operation("set_card", body=CardInput, reply=CardSerializer)
    def put(self, dataset: str, **fields: Any) -> Card:
        """Replace a dataset's card."""
        return cards.set_card(self.actor, dataset, **fields)


class Packing(View):
    @operation("get_packing", query=DatasetInput, reply=PackingSerializer)
    def get(self, dataset: str) -> Dataset:
        """Get whether a dataset's small files are kept as packs wherever it is cached."""
        return Dataset.objects.visible_to(self.actor).named(dataset)

    @operation("set_packing", body=PackingInput, reply=PackingSerializer)
    def put(self, dataset: str, packed: bool) -> Dataset:
        """Turn a dataset's packing on or off. A cached version gets its packs at its next warm or run."""
        return pack_sets.set_packing(self.actor, dataset, packed)


class DatasetUsers(View):
    @operation("list_dataset_users", query=VersionsQuery, reply=page_of(DatasetUserSerializer))
    def get(self, dataset: str, **paging: int) -> Any:
        """List who read a dataset in its last 1,000 runs. If you are not in its team, you see only your teammates."""
        users = reads.users(Dataset.objects.visible_to(self.actor).named(dataset), self.actor)
        by_name = {user["username"]: user for user in users}
        return snapshot_page(by_name, lambda _: by_name, **paging)


class Versions(View):
    @operation("list_versions", query=VersionsQuery, reply=page_of(VersionSerializer))
    def get(self, dataset: str, **paging: int) -> Any:
        """List a dataset's versions, newest first."""
        versions = Dataset.objects.visible_to(self.actor).named(dataset).versions.filter(deleted_at=None)
        return page(versions.select_related("created_by").prefetch_related("tags"), **paging)


class Resolve(View):
    @operation("resolve_version", query=RefInput, reply=VersionSerializer)
    def get(self, ref: str) -> Version:
        """Get the version that a reference names now."""
        return references.resolve(self.actor, ref)


class Tags(View):
    @operation("tag_version", body=TagInput, reply=VersionSerializer)
    def post(self, ref: str, **fields: Any) -> Version:
        """Put a tag on a version. If another version of the dataset has the tag, it moves."""
        return tags.tag_version(self.actor, ref, **fields)


class DeletionView(View):
    def dependents(self, dataset: Dataset, version: Version | None = None) -> dict[str, list[str]]:
        self.actor.require_role(dataset.team, Role.OWNER, "delete a version")
        return {"dependents": list(map(str, dependents.of_deletion(self.actor, dataset, version)))}


class DeleteVersion(DeletionView):
    @operation("preview_delete_version", query=RefInput, reply=DependentsSerializer)
    def get(self, ref: str) -> dict[str, Any]:
        """List what depends on a version, and what deleting it would do to each."""
        version = references.resolve(self.actor, ref)
        return self.dependents(version.dataset, version)

    @operation("delete_version", body=RefInput, reply=DeletedSerializer)
    def post(self, ref: str) -> Any:
        """Delete a version, and evict its cached copies. This is refused while the version is in use."""
        version = references.resolve(self.actor, ref)
        before = self.dependents(version.dataset, version)
        return {"deleted": [each.ref for each in deletion.delete_version(self.actor, ref)], **before}


class DeleteDataset(DeletionView):
    @operation("preview_delete_dataset", query=DatasetInput, reply=DependentsSerializer)
    def get(self, dataset: str) -> dict[str, Any]:
        """List what depends on a dataset, and what deleting it would do to each."""
        return self.dependents(Dataset.objects.visible_to(self.actor).named(dataset))

    @operation("delete_dataset", body=DatasetInput, reply=DeletedSerializer)
    def post(self, dataset: str) -> Any:
        """Delete every version of a dataset. If any is in use, nothing is deleted."""
        before = self.dependents(Dataset.objects.visible_to(self.actor).named(dataset))
        return {"deleted": [version.ref for version in deletion.delete_dataset(self.actor, dataset)], **before}
