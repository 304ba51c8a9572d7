from collections.abc import Iterator
from typing import Any, Self

from django.db import models
from django.db.models.functions import Concat, Lower

from caching.manifest import STORE, Entry, rows_of, with_hashes
from hub import names, storage
from hub.errors import NotFound
from hub.models.caches import Cache
from hub.models.people import Role, Team, User


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def visible_to(self, user: User) -> Self:
        return self.readable_by(user).filter(deleted_at=None)

    def readable_by(self, user: User) -> Self:
        """Deleted ones too, for the history that names them."""
        return self.all() if user.is_admin else self.open_to(Team.objects.visible_to(user))

    def open_to(self, teams: models.QuerySet[Team] | list[int]) -> Self:
        shared = Dataset.shared_with.through.objects.filter(team__in=teams).values("dataset")
        return self.filter(models.Q(team__in=teams) | models.Q(public=True) | models.Q(id__in=shared))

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

    def matching(self, words: str) -> Self:
        """Each word is in the full name, or in the card's title or tags."""
        found = self.alias(full=Concat("team__name", models.Value("/"), "name"))
        for word in words.split()[:10]:
            in_card = models.Q(card__title__icontains=word) | models.Q(card__keywords__contains=word.lower())
            found = found.filter(models.Q(full__icontains=word) | in_card)
        return found

    def tagged(self, tag: str) -> Self:
        """By a version's tag, or by one in the card."""
        on_a_version = models.Q(id__in=Tag.objects.filter(name=tag).values("dataset"))
        return self.filter(on_a_version | models.Q(card__keywords__contains=f"\n{tag.lower()}\n"))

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
    public = models.BooleanField(default=False)  # Shared with everyone.
    shared_with = models.ManyToManyField(Team, related_name="shared_datasets")
    gid = models.BigIntegerField(null=True)  # A POSIX group in place of its team's.
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)

    objects = DatasetQuerySet.as_manager()

    class Meta:
        ordering = ["team__name", "name"]
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_dataset_per_name")]

    def get_absolute_url(self) -> str:
        return f"/datasets/{self.full_name}/"

    @property
    def full_name(self) -> str:
        return f"{self.team.name}/{self.name}"

    @property
    def group(self) -> int | None:
        """The POSIX group that its readers must be in."""
        return None if self.public else self.gid or self.team.gid

    def audience(self) -> models.QuerySet[Team]:
        """The teams that may read it."""
        shared = Dataset.shared_with.through.objects.filter(dataset=self).values("team")
        return Team.objects.filter(models.Q() if self.public else models.Q(id=self.team_id) | models.Q(id__in=shared))

    def may_name(self) -> DatasetQuerySet:
        """The datasets that everyone who sees this one sees too, and that a message about it may therefore name."""
        if self.public or self.shared_with.exists():
            return Dataset.objects.filter(models.Q(id=self.id) | models.Q(public=True))
        return Dataset.objects.open_to([self.team_id])

    def refusal_on(self, cache: Cache) -> str:
        """Why that cache could not keep it private. Empty if it can."""
        if self.public or self.group or cache.trusted or not cache.is_external:
            return ""
        return (
            f"Cache {cache.name} is closed to {self.full_name}, which is private and has no POSIX group: anybody on "
            f"the cache's nodes could read it. An administrator can give its team a group (warmset team set "
            f"{self.team.name} --group GID) or trust those nodes (warmset cache set {cache.name} --trusted). "
            "Or share it with everyone."
        )

    def allows_caching_by(self, user: User) -> bool:
        return user.is_admin or Team.objects.with_role(user, Role.MEMBER).filter(id__in=self.audience()).exists()


class Card(models.Model):
    """Apart from its dataset, which nearly every query joins."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, primary_key=True, related_name="card")
    text = models.TextField()
    title = models.CharField(max_length=200)
    keywords = models.TextField()  # The front matter's tags in lower case, each between newlines.
    revision = models.PositiveIntegerField()
    updated_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    @property
    def tags(self) -> list[str]:
        return list(filter(None, self.keywords.split("\n")))


class VersionQuerySet(models.QuerySet["Version"]):
    def visible_to(self, user: User) -> Self:
        live = self.filter(deleted_at=None)
        return live if user.is_admin else live.filter(dataset__in=Dataset.objects.visible_to(user))


class Version(models.Model):
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=71)
    files = models.BigIntegerField()
    bytes = models.BigIntegerField()
    message = models.TextField(blank=True)
    origin = models.TextField(blank=True)  # The address of an import, or the parent of a subset.
    manifest = models.CharField(max_length=100)
    outline = models.CharField(max_length=100)  # Its folders, for browsing.
    sketch = models.BinaryField(default=bytes)  # A sample of its contents, for choosing among caches.
    # The same rows with what was learned since: hashes and new homes. Replaced as a whole, never edited.
    side_file = models.CharField(max_length=100, blank=True)
    old_side_files = models.JSONField(default=list)  # Each with when it was replaced: a reader may still be on it.
    sources = models.JSONField(default=list)  # Ids of where its bytes live now; 0 is the store.
    sources_as_imported = models.JSONField(default=list)
    unhashed = models.BigIntegerField()
    least_space = models.BigIntegerField(null=True)  # On a cache, in bytes. An older version gets it at its next fill.
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)

    objects = VersionQuerySet.as_manager()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_version_per_number")]

    def get_absolute_url(self) -> str:
        return f"{self.dataset.get_absolute_url()}v{self.number}/"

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

    @property
    def needs_source(self) -> bool:
        return bool(self.sources != [STORE])

    def origin_for(self, user: User) -> str:
        """A source is its team's business."""
        return self.origin if user.has_role(self.dataset.team, Role.VIEWER) else ""

    def entries(self) -> Iterator[Entry]:
        """The files with all that is known of them now."""
        with storage.open_manifest(self.current_manifest) as manifest:
            yield from manifest

    def columns(self, *fields: str) -> Iterator[tuple[Any, ...]]:
        with storage.open_manifest(self.current_manifest) as manifest:
            yield from manifest.columns(*fields)

    def tables(self) -> Iterator[Any]:
        with storage.open_manifest(self.current_manifest) as manifest:
            yield from manifest.tables()

    def entries_as_imported(self) -> Iterator[Entry]:
        return (Entry._make(row) for table in self.tables_as_imported() for row in rows_of(table))

    def tables_as_imported(self) -> Iterator[Any]:
        """The files at the places where the import found them, with the hashes learned since."""
        with storage.open_manifest(self.manifest) as first, storage.open_manifest(self.current_manifest) as latest:
            # Every manifest in the store has row groups of one length.
            for table, learned in zip(first.tables(), latest.tables(["sha256"]), strict=True):
                yield with_hashes(table, learned["sha256"])


class Tag(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=64)
    version = models.ForeignKey(Version, models.CASCADE, related_name="tags")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_version_per_tag")]
