from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any, NamedTuple

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from caching import compare
from caching.compare import Change
from caching.manifest import Entry
from caching.outline import Amount
from hub import storage
from hub.models import Dataset, Placement, Role, RunInput, User, Version

RECENT_USES = 1000
# The latest version's field, and what stands for it in a dataset with none.
SORTS: dict[str, tuple[str, Any] | None] = {
    "name": None,
    "updated": ("created_at", datetime.fromtimestamp(0, UTC)),
    "size": ("bytes", -1),
    "files": ("files", -1),
}


class Child(NamedTuple):
    name: str  # A folder's ends with a slash.
    size: int
    files: int | None = None  # Under a folder, at any depth.


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    added: int
    removed: int
    changed: int
    changes: list[Change]
    next: str | None


def search(
    user: User, moment: datetime, *, q: str = "", team: str = "", tag: str = "", cluster: str = "", sort: str = "name"
) -> QuerySet[Dataset]:
    """`cluster` asks for those with a version that is ready there. `*` stands for any.

    They are sorted as they stood at `moment`, so that a new or deleted version moves none between two pages.
    """
    found = Dataset.objects.visible_to(user).matching(q)
    found = found.tagged(tag) if tag else found
    found = found.filter(team__name__iexact=team) if team else found
    if cluster:
        ready = Placement.objects.visible_to(user).filter(state=Placement.State.READY)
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
    """A page of files, and the `after` of the next page."""
    with storage.open_manifest(version.current_manifest) as manifest:
        entries = manifest.starting_at(max(prefix, after + "\0" if after else ""))
        page = list(islice(takewhile(lambda entry: entry.path.startswith(prefix), entries), limit + 1))
    return page[:limit], page[limit - 1].path if len(page) > limit else None


def children(version: Version, *, folder: str, after: str, limit: int) -> tuple[list[Child], str | None]:
    """A page of one folder: its subfolders, then its files."""
    page: list[Child] = []
    with storage.open_outline(version.outline) as outline:
        if not after or after.endswith("/"):
            page += (Child(f.name, f.bytes, f.files) for f in islice(outline.subfolders(folder, after), limit + 1))
            after = ""
        if len(page) <= limit:
            with storage.open_manifest(version.current_manifest) as manifest:
                entries = islice(outline.files(manifest, folder, after), limit + 1 - len(page))
                page += (Child(entry.path[len(folder) :], entry.size) for entry in entries)
    return page[:limit], page[limit - 1].name if len(page) > limit else None


def as_folder(text: str) -> str:
    """As `children` takes it: empty, or with one slash after each name."""
    return "".join(f"{name}/" for name in text.split("/") if name)


def types(version: Version) -> list[Amount]:
    """Largest first."""
    with storage.open_outline(version.outline) as outline:
        return outline.types()


def users(dataset: Dataset, seen_by: User) -> list[dict[str, Any]]:
    """Who read it in the latest runs. Outside its team, one sees only one's teammates."""
    latest = dataset.run_inputs.order_by("-id").values("id")[:RECENT_USES]
    uses = RunInput.objects.filter(id__in=latest)
    if not seen_by.has_role(dataset.team, Role.VIEWER):
        uses = uses.filter(run__user__in=User.objects.visible_to(seen_by))
    rows = uses.values(username=F("run__user__username")).annotate(
        runs=Count("run", distinct=True), last_used_at=Max("run__started_at"), newest=Max("version__number")
    )
    return [dict(row) for row in rows.order_by("-last_used_at")]


def diff(old: Version, new: Version, *, after: str, limit: int, kind: str = "") -> Diff:
    """The counts cover everything, and the list one page."""
    counts: Counter[str] = Counter()
    page: list[Change] = []
    with storage.open_manifest(old.current_manifest) as before, storage.open_manifest(new.current_manifest) as now:
        for change in compare.diff(before, now):
            counts[change.kind] += 1
            if change.path > after and len(page) <= limit and kind in ("", change.kind):
                page.append(change)
    following = page[limit - 1].path if len(page) > limit else None
    return Diff(old.ref, new.ref, counts["added"], counts["removed"], counts["changed"], page[:limit], following)
