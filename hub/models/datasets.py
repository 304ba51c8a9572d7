"""Datasets, with their cards, versions and tags."""

from collections.abc import Iterator
from typing import Any, Self
from unicodedata import normalize

from django.db import models
from django.db.models.functions import Concat, Lower

from caching.manifests.manifest import STORE, Entry, rows_of, with_hashes
from caching.volume.layout import part_name
from hub import names, storage
from hub.errors import NotFound
from hub.models.caches import Cache
from hub.models.people import Role, Team, User


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def visible_to(self, user: User) -> Self:
        return self.readable_by(user).filter(deleted_at=None)

    def readable_by(self, user: User) -> Self:
        """Return the datasets that the user may read, including deleted ones, which the history still names."""
        return self.all() if user.is_admin else self.open_to(Team.objects.visible_to(user))

    def open_to(self, teams: models.QuerySet[Team] | list[int]) -> Self:
        shared = Dataset.shared_with.through.objects.filter(team__in=teams).values("dataset")
        return self.filter(models.Q(team__in=teams) | models.Q(public=True) | models.Q(id__in=shared))

    def named(self, full_name: str) -> "Dataset":
        team, name = names.split_name(full_name, "dataset")
        if dataset := self.select_related("team").filter(team__name__iexact=team).called(name).first():
            return dataset
        raise NotFound(f"There is no dataset {full_name}. See yours with `warmset ls`.")

    def called(self, name: str) -> Self:
        """Return the datasets that have this name within their team, or had it before a rename."""
        renamed = FormerDatasetName.objects.filter(name__iexact=name).values("dataset")
        return self.filter(models.Q(name__iexact=name) | models.Q(id__in=renamed))

    def with_latest(self) -> Self:
        """Annotate each dataset with `latest_number`, `latest_files`, `latest_bytes` and `latest_created_at`."""
        latest = Version.objects.filter(dataset=models.OuterRef("pk"), deleted_at=None).order_by("-number")
        fields = ("number", "files", "bytes", "created_at")
        return self.annotate(**{f"latest_{name}": models.Subquery(latest.values(name)[:1]) for name in fields})

    def matching(self, words: str) -> Self:
        """Return the datasets that have each of the words in a name, a version's tag or the card, in any case."""
        found = self.alias(full=Concat("team__name", models.Value("/"), "name"))
        for word in words.split()[:10]:
            tagged = Tag.objects.filter(name__icontains=word).values("dataset")
            renamed = FormerDatasetName.objects.filter(name__icontains=word).values("dataset")
            described = Card.objects.filter(folded__contains=Card.fold(word)).values("dataset")
            elsewhere = models.Q(id__in=tagged) | models.Q(id__in=renamed) | models.Q(id__in=described)
            found = found.filter(models.Q(full__icontains=word) | elsewhere)
        return found

    def tagged(self, tag: str) -> Self:
        """Return the datasets that have this tag on a version or in their card."""
        on_a_version = models.Q(id__in=Tag.objects.filter(name__iexact=tag).values("dataset"))
        return self.filter(on_a_version | models.Q(card__keywords__contains=f"\n{tag.lower()}\n"))

    def resolve(self, text: str) -> "Version":
        """Return the version that a reference names, or raise NotFound."""
        ref = names.parse_ref(text)
        dataset = self.named(f"{ref.team}/{ref.name}")
        wanted = {"number": ref.number, "digest": ref.digest, "tags__name": ref.tag}
        versions = dataset.versions.filter(deleted_at=None, **{k: v for k, v in wanted.items() if v is not None})
        # A digest always names the first version that had it.
        if version := versions.order_by("number" if ref.digest else "-number").first():
            return version
        raise NotFound(f"There is no version {text.strip()}. See them with `warmset versions {dataset.full_name}`.")


class Dataset(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="datasets")
    name = models.CharField(max_length=64)
    last_number = models.PositiveIntegerField(default=0)  # The highest version number so far. Numbers are never reused.
    public = models.BooleanField(default=False)  # Shared with everyone.
    shared_with = models.ManyToManyField(Team, related_name="shared_datasets")
    gid = models.BigIntegerField(null=True)  # A POSIX group that overrides its team's.
    packed = models.BooleanField(default=False, db_default=False)  # Every warm and run also asks for packs.
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)
    # From its deletion until it is undeleted: its `card`, `gid` and `packed`, and when it was `deleted_at`.
    former_settings = models.JSONField(null=True)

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
        """Return the POSIX group that its readers must be in, or None if there is none."""
        return None if self.public else self.gid or self.team.gid

    def audience(self) -> models.QuerySet[Team]:
        """Return the teams that may read it."""
        shared = Dataset.shared_with.through.objects.filter(dataset=self).values("team")
        return Team.objects.filter(models.Q() if self.public else models.Q(id=self.team_id) | models.Q(id__in=shared))

    def nameable_datasets(self) -> DatasetQuerySet:
        """Return the datasets that a message about this one may name, because all its readers can see them too."""
        if self.public or self.shared_with.exists():
            return Dataset.objects.filter(models.Q(id=self.id) | models.Q(public=True))
        return Dataset.objects.open_to([self.team_id])

    def privacy_problem_on(self, cache: Cache) -> str:
        """Explain why the cache could not keep this dataset private. The text is empty if it can."""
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


class FormerDatasetName(models.Model):
    """A name from before a rename. It keeps naming the dataset, so no other dataset of the team can take it."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="former_names")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_dataset_per_former_name")]


class Card(models.Model):
    """A dataset's description. It has its own table, because nearly every query joins the table of datasets."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, primary_key=True, related_name="card")
    text = models.TextField()
    title = models.CharField(max_length=200)
    keywords = models.TextField()  # The front matter's tags in lower case, each between newlines.
    folded = models.TextField(blank=True, db_default="")  # `fold` of the text, since SQLite folds only ASCII.
    revision = models.PositiveIntegerField()
    updated_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    @staticmethod
    def fold(text: str) -> str:
        return normalize("NFC", text).casefold()

    @property
    def tags(self) -> list[str]:
        return list(filter(None, self.keywords.split("\n")))


class VersionQuerySet(models.QuerySet["Version"]):
    def visible_to(self, user: User) -> Self:
        live = self.filter(deleted_at=None)
        return live if user.is_admin else live.filter(dataset__in=Dataset.objects.visible_to(user))


class _WholeVersions(models.Manager["Version"]):
    def get_queryset(self) -> models.QuerySet["Version"]:
        return super().get_queryset().filter(part_of=None)


_VersionManager = _WholeVersions.from_queryset(VersionQuerySet)


class Version(models.Model):
    """A version of a dataset, or a part of one that a cache holds. See `hub.actions.caches.parts`.

    A part has its version's number, and its own manifest, digest and totals. Only `with_parts` finds it.
    """

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=71)
    files = models.BigIntegerField()
    bytes = models.BigIntegerField()
    message = models.TextField(blank=True)
    origin = models.TextField(blank=True)  # The address of an import, or the parent of a subset.
    manifest = models.CharField(max_length=100)
    outline = models.CharField(max_length=100)  # The store key of its folder index.
    sketch = models.BinaryField(default=bytes)  # Its MinHash, for choosing among caches.
    # The store key of its metadata file: the manifest's rows, with the hashes and locations that were learned later.
    # That file is replaced as a whole, never edited.
    side_file = models.CharField(max_length=100, blank=True)
    # Earlier metadata files, each with the time at which it was replaced. A reader may still have one open.
    old_side_files = models.JSONField(default=list)
    sources = models.JSONField(default=list)  # The ids of the sources that hold its files now. 0 is the store.
    sources_as_imported = models.JSONField(default=list)
    unhashed = models.BigIntegerField()  # How many of its files have no known SHA-256 yet.
    # The fewest bytes that it can take on a cache. A version from an older release gets this at its next fill.
    least_space = models.BigIntegerField(null=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)
    former_tags = models.JSONField(default=dict, db_default={})  # At its deletion: each, and whether it was protected.

    part_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    part_limit = models.BigIntegerField(default=0, db_default=0)  # The most bytes that a part may have.

    objects = _VersionManager()
    with_parts = VersionQuerySet.as_manager()

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(
                fields=["dataset", "number"], condition=models.Q(part_of=None), name="one_version_per_number"
            )
        ]

    def get_absolute_url(self) -> str:
        return f"{self.dataset.get_absolute_url()}v{self.number}/"

    @property
    def ref(self) -> str:
        return f"{self.dataset.full_name}@v{self.number}"

    @property
    def folder(self) -> str:
        """Return the version's folder, relative to a cache's export."""
        name = part_name(self.number, self.part_limit) if self.is_part else f"v{self.number}"
        return f"{self.dataset.full_name}/{name}"

    @property
    def is_part(self) -> bool:
        return self.part_of_id is not None

    @property
    def whole(self) -> "Version":
        return self.part_of or self

    @property
    def current_manifest(self) -> str:
        return self.side_file or self.manifest

    @property
    def needs_source(self) -> bool:
        return bool(self.sources != [STORE])

    def origin_for(self, user: User) -> str:
        """Return `origin`, or an empty text if the user is outside the dataset's team. Sources are private to it."""
        return self.origin if user.has_role(self.dataset.team, Role.VIEWER) else ""

    def entries(self) -> Iterator[Entry]:
        """Yield the version's files, with the hashes and locations that are known now."""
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
        """Yield tables of the files at the locations where the import found them, with the hashes learned since."""
        with storage.open_manifest(self.manifest) as first, storage.open_manifest(self.current_manifest) as latest:
            # The tables line up, because every manifest in the store has row groups of the same length.
            for table, learned in zip(first.tables(), latest.tables(["sha256"]), strict=True):
                yield with_hashes(table, learned["sha256"])


class Tag(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=64)
    version = models.ForeignKey(Version, models.CASCADE, related_name="tags")
    protected = models.BooleanField(default=False, db_default=False)  # Only an owner can move or remove it.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_version_per_tag")]
