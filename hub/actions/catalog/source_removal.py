"""Removing a source that nothing needs.

Manifests name a source by its id, so no foreign key protects it. The teams' locks do: a version is committed, and an
import is queued, under its team's lock, and a removal takes them all.
"""

import uuid
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max

from caching.errors import FileProblems
from caching.sources import parse_address
from hub.actions import audit
from hub.errors import Conflict
from hub.models import Follow, Job, Placement, Source, Team, User, Version


class Need(NamedTuple):
    """Something that needs a source."""

    what: str
    advice: str
    page: str


@transaction.atomic
def remove_source(actor: User, name: str) -> None:
    """Remove a source with its keys and grants, or raise `in_use` and name what needs it. Its data is not touched."""
    actor.require_admin("remove a source")
    lock_teams()
    source, needs = Source.objects.named(name), FileProblems()
    for need in needs_of(source):
        needs.add(f"{need.what}. {need.advice}")
    if needs.count:
        raise Conflict("in_use", f"Source {source.name} was not removed, because these need it:\n{needs.lines()}")
    teams = sorted(source.teams.values_list("name", flat=True))
    audit.record(actor, "source.remove", source.name, url=source.url, teams=teams)
    source.delete()


def lock_teams() -> None:
    for team_id in Team.objects.order_by("id").values_list("id", flat=True):
        Team.objects.lock(team_id)


def needs_of(source: Source) -> Iterator[Need]:
    # Jobs come first, since an import that ends meanwhile can add the source to a version that exists already.
    return chain(_jobs_needing(source), _follows_needing(source), _versions_needing(source))


def any_use(source: Source) -> str | None:
    """Name something that needs the source, or was ever imported from it.

    A cache may still have the files of a version that was kept or deleted, and knows them by their source and key.
    """
    if need := next(needs_of(source), None):
        return need.what
    lists = Version.objects.order_by().values_list("sources_as_imported", flat=True).distinct()
    return "the record of an earlier import" if source.id in chain.from_iterable(lists) else None


@transaction.atomic
def skip_ids_of_removed() -> None:
    """Make sure that the next source gets no id that a manifest uses for a removed one.

    A restore from a backup winds the database's counter back to the highest id that is left.
    """
    lists = Version.objects.order_by().values_list("sources_as_imported", flat=True).distinct()
    highest, last = max(chain.from_iterable(lists), default=0), Source.objects.aggregate(id=Max("id"))["id"] or 0
    while last < highest:
        placeholder = Source.objects.create(name=uuid.uuid4().hex)
        last = placeholder.id
        placeholder.delete()


def _jobs_needing(source: Source) -> Iterator[Need]:
    # A fill goes on with the locations that it planned with, even if its version has been kept since.
    filling = Placement.objects.filter(job__in=Job.objects.unfinished())
    fills = {job for job, ids in filling.values_list("job", "version__sources_as_imported") if source.id in ids}
    for job in Job.objects.unfinished().filter(kind__in=["import", "follow", "fill", "preview"]).iterator():
        named = [*job.args.get("sources", ()), job.args.get("source"), job.seed and job.seed["source"]]
        if source.id in named or job.id in fills:
            yield Need(f"job {job.id} ({job.kind} of {job.subject})", "Wait for it to end.", job.get_absolute_url())


def _follows_needing(source: Source) -> Iterator[Need]:
    for follow in Follow.objects.select_related("dataset__team").iterator():
        request, name = follow.request, follow.dataset.full_name
        urls = [request.get("url"), request.get("links_url"), *(part["url"] for part in request.get("parts", ()))]
        if any(source.covers(parse_address(url)) for url in urls if url):
            yield Need(f"the follow of {name}", f"To stop it: warmset unfollow {name}", f"/datasets/{name}/")


def _versions_needing(source: Source) -> Iterator[Need]:
    live = Version.objects.filter(deleted_at=None).order_by("id")
    for team, dataset, number, ids in live.values_list(
        "dataset__team__name", "dataset__name", "number", "sources"
    ).iterator():
        if source.id in ids:
            advice = "Save it with `warmset keep`, or delete it."
            yield Need(f"{team}/{dataset}@v{number}", advice, f"/datasets/{team}/{dataset}/versions/")
