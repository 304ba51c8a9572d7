"""Searching the catalog, and listing and comparing the files of versions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any, NamedTuple

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from caching.manifests import diff, path_lists
from caching.manifests.diff import Change
from caching.manifests.folder_index import Totals, type_of
from caching.manifests.manifest import Entry
from caching.volume.row_packs import MAX_FILE_BYTES
from hub import storage
from hub.models import Dataset, Placement, Role, RunInput, User, Version

RECENT_USES = 1000
TABLE_TYPES = ("csv", "tsv", "jsonl", "ndjson", "parquet")
_MAX_NOT_COMPARED, _MAX_TABLES = 100, 10
_MIN_WORTH_PACKING = 1000
# For each sort order: the latest version's field to sort by, and the value for a dataset with no versions.
SORTS: dict[str, tuple[str, Any] | None] = {
    "name": None,
    "updated": ("created_at", datetime.fromtimestamp(0, UTC)),
    "size": ("bytes", -1),
    "files": ("files", -1),
}


class Child(NamedTuple):
    name: str  # A folder's name ends with a slash.
    size: int
    files: int | None = None  # For a folder: the number of files under it, at any depth.


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    added: int
    removed: int
    changed: int
    changes: list[Change]
    next: str | None
    not_compared: int  # Files of equal size, of which a version has no hash yet.
    not_compared_paths: list[str]  # The first few.
    unhashed: list[str]  # If there are such files: the versions to cache, which records their hashes.
    changed_tables: list[str]  # The first few, whose rows can be compared.


def search(
    user: User, moment: datetime, *, q: str = "", team: str = "", tag: str = "", cluster: str = "", sort: str = "name"
) -> QuerySet[Dataset]:
    """Return the matching datasets that the user may see.

    `cluster` selects those with a version that is ready there, and `*` means any cluster. They are sorted as they stood
    at `moment`, so that a new or deleted version cannot move a dataset from one page to another.
    """
    found = Dataset.objects.visible_to(user).matching(q)
    found = found.tagged(tag) if tag else found
    found = found.filter(team__name__iexact=team) if team else found
    if cluster:
        ready = Placement.objects.visible_to(user).shown_as(Placement.State.READY)
        ready = ready if cluster == "*" else ready.on(user, cluster, "")
        found = found.filter(id__in=ready.values("version__dataset"))
    found = found.select_related("team").with_latest()
    if not (by := SORTS[sort]):
        return found.order_by("team__name", "name")
    then = Version.objects.filter(Q(deleted_at=None) | Q(deleted_at__gt=moment), created_at__lte=moment)
    latest = Subquery(then.filter(dataset=OuterRef("pk")).order_by("-number").values(by[0])[:1])
    rank = Coalesce(latest, Value(by[1]), output_field=latest.query.output_field)
    return found.alias(**{f"by_{sort}": rank}).order_by(f"-by_{sort}", "team__name", "name")


def files(version: Version, *, prefix: str, after: str, limit: int) -> tuple[list[Entry], str | None]:
    """Return a page of files, and the `after` for the next page."""
    with storage.open_manifest(version.current_manifest) as manifest:
        entries = manifest.starting_at(max(prefix, after + "\0" if after else ""))
        page = list(islice(takewhile(lambda entry: entry.path.startswith(prefix), entries), limit + 1))
    return page[:limit], page[limit - 1].path if len(page) > limit else None


def children(version: Version, *, folder: str, after: str, limit: int) -> tuple[list[Child], str | None]:
    """Return a page of one folder, with its subfolders before its files, and the `after` for the next page."""
    page: list[Child] = []
    with storage.open_folder_index(version.outline) as index:
        if not after or after.endswith("/"):
            page += (Child(f.name, f.bytes, f.files) for f in islice(index.subfolders(folder, after), limit + 1))
            after = ""
        if len(page) <= limit:
            with storage.open_manifest(version.current_manifest) as manifest:
                entries = islice(index.files(manifest, folder, after), limit + 1 - len(page))
                page += (Child(entry.path[len(folder) :], entry.size) for entry in entries)
    return page[:limit], page[limit - 1].name if len(page) > limit else None


def is_table(path: str) -> bool:
    return type_of(path.rpartition("/")[2]) in TABLE_TYPES


def first_files(version: Version, folder: str, limit: int) -> list[str]:
    """Return the paths of the first files that are directly in a folder."""
    with storage.open_folder_index(version.outline) as index, storage.open_manifest(version.current_manifest) as files:
        return [entry.path for entry in islice(index.files(files, folder, ""), limit)]


def as_folder(text: str) -> str:
    """Normalise a folder's path for `children`: empty for the root, and otherwise with one slash after each name."""
    return "".join(f"{name}/" for name in text.split("/") if name)


def types(version: Version) -> list[Totals]:
    """Return the totals for each file type, largest first."""
    with storage.open_folder_index(version.outline) as index:
        return index.types()


def files_worth_packing(kinds: Sequence[Totals]) -> int:
    """Estimate a version's small files from its types' average sizes. Return 0 if packs would help little."""
    small = sum(kind.files for kind in kinds if kind.bytes <= kind.files * MAX_FILE_BYTES // 2)
    return small if small >= max(_MIN_WORTH_PACKING, sum(kind.files for kind in kinds) / 2) else 0


def users(dataset: Dataset, seen_by: User) -> list[dict[str, Any]]:
    """Return who read the dataset in its latest runs. Someone outside its team sees only their own teammates."""
    latest = dataset.run_inputs.order_by("-id").values("id")[:RECENT_USES]
    uses = RunInput.objects.filter(id__in=latest)
    if not seen_by.has_role(dataset.team, Role.VIEWER):
        uses = uses.filter(run__user__in=User.objects.visible_to(seen_by))
    rows = uses.values(username=F("run__user__username")).annotate(
        runs=Count("run", distinct=True), last_used_at=Max("run__started_at"), newest=Max("version__number")
    )
    return [dict(row) for row in rows.order_by("-last_used_at")]


def diff_page(old: Version, new: Version, *, after: str, limit: int, kind: str = "") -> Diff:
    """Compare two versions. The counts cover every file, and `changes` holds one page."""
    counts: Counter[str] = Counter()
    page: list[Change] = []
    unsettled: list[str] = []
    tables: list[str] = []
    with storage.open_manifest(old.current_manifest) as before, storage.open_manifest(new.current_manifest) as now:
        for change in diff.diff(before, now):
            counts[change.kind] += 1
            if change.kind == "changed" and len(tables) < _MAX_TABLES and is_table(change.path):
                tables.append(change.path)
            if change.kind == "not_compared":
                unsettled += [change.path] * (len(unsettled) < _MAX_NOT_COMPARED)
            elif change.path > after and len(page) <= limit and kind in ("", change.kind):
                page.append(change)
    following = page[limit - 1].path if len(page) > limit else None
    unhashed = [version.ref for version in (old, new) if unsettled and version.unhashed]
    totals = counts["added"], counts["removed"], counts["changed"]
    return Diff(old.ref, new.ref, *totals, page[:limit], following, counts["not_compared"], unsettled, unhashed, tables)


def kinds_of(version: Version, lines: Sequence[str]) -> list[str | None]:
    """Return "file", "folder" or None for each line of a list of paths, by what it names in the version."""
    with storage.open_manifest(version.current_manifest) as manifest:
        return path_lists.kinds_of(manifest, lines, version.ref)
