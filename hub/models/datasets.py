from collections.abc import Iterator
from typing import Any, Self

from django.db import models
from django.db.models.functions import Lower

from caching.manifest import Entry
from hub import names, storage
from hub.errors import NotFound
from hub.models.people import Team, User


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(team__in=Team.objects.visible_to(user), deleted_at=None)

    def named(self, full_name: str) -> "Dataset":
        team, name = names.split_name(full_name, "dataset")
        if dataset := self.select_related("team").filter(team__name__iexact=team, name__iexact=name).first():
            return dataset
        raise NotFound(f"There is no dataset {full_name}. See yours with `warmset ls`.")

    def with_latest(self) -> Self:
        """Adds `latest_number`, `latest_files`, `latest_bytes` and `latest_created_at`."""
        latest = Version.objects.filter(dataset=models.OuterRef("pk"), deleted_at=None).order_by("-number")
        fields = ("number", "files", "bytes", "created_at")
        return self.annotate(**{f"latest_{name}": models.Subquery(latest.values(name)[:1]) for name in fields})

    def resolve(self, text: str) -> "Version":
        ref = names.parse_ref(text)
        dataset = self.named(f"{ref.team}/{ref.name}")
        wanted = {"number": ref.number, "digest": ref.digest, "tags__name": ref.tag}
        versions = dataset.versions.filter(deleted_at=None, **{k: v for k, v in wanted.items() if v is not None})
        # A digest keeps meaning the first version that had it.
        if version := versions.order_by("number" if ref.digest else "-number").first():
            return version
        raise NotFound(f"There is no version {text.strip()}. See them with `warmset versions {dataset.full_name}`.")


class Dataset(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="datasets")
    name = models.CharField(max_length=64)
    last_number = models.PositiveIntegerField(default=0)  # A number is never given twice.
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)

    objects = DatasetQuerySet.as_manager()

    class Meta:
        ordering = ["team__name", "name"]
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_dataset_per_name")]

    @property
    def full_name(self) -> str:
        return f"{self.team.name}/{self.name}"


class VersionQuerySet(models.QuerySet["Version"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(dataset__in=Dataset.objects.visible_to(user), deleted_at=None)


class Version(models.Model):
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=71)
    files = models.BigIntegerField()
    bytes = models.BigIntegerField()
    message = models.TextField(blank=True)
    origin = models.TextField(blank=True)  # The address it was imported from; empty for a push.
    manifest = models.CharField(max_length=100)
    # The same rows with what was learned since: hashes and new homes. Replaced as a whole, never edited.
    side_file = models.CharField(max_length=100, blank=True)
    old_side_files = models.JSONField(default=list)  # Each with when it was replaced: a reader may still be on it.
    sources = models.JSONField(default=list)  # Ids of where its bytes live now; 0 is the store.
    sources_as_imported = models.JSONField(default=list)
    unhashed = models.BigIntegerField()
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)

    objects = VersionQuerySet.as_manager()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_version_per_number")]

    @property
    def ref(self) -> str:
        return f"{self.dataset.full_name}@v{self.number}"

    @property
    def folder(self) -> str:
        """Relative to a cache's export."""
        return f"{self.dataset.full_name}/v{self.number}"

    @property
    def current_manifest(self) -> str:
        return self.side_file or self.manifest

    def entries(self) -> Iterator[Entry]:
        """The files with all that is known of them now."""
        with storage.open_manifest(self.current_manifest) as manifest:
            yield from manifest

    def columns(self, *fields: str) -> Iterator[tuple[Any, ...]]:
        with storage.open_manifest(self.current_manifest) as manifest:
            yield from manifest.columns(*fields)

    def entries_as_imported(self) -> Iterator[Entry]:
        """The files at the places where the import found them, with the hashes learned since."""
        with storage.open_manifest(self.manifest) as manifest:
            for entry, (sha256,) in zip(manifest, self.columns("sha256"), strict=True):
                yield entry._replace(sha256=sha256)


class Tag(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=64)
    version = models.ForeignKey(Version, models.CASCADE, related_name="tags")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_version_per_tag")]
