"""Who can read what: the rules that NFS servers enforce, and the warnings that people see."""

from collections import defaultdict

from django.db.models import QuerySet

from caching.nfs.ganesha import ExportRule
from hub import names
from hub.models import Cache, Dataset, Export, Grant, Route, Team, User


def export_rules(cache: Cache) -> list[ExportRule]:
    """Return the cache's export rules. A team's folder is open to every node that may read any dataset in it."""
    grants = list(Grant.objects.filter(cluster__in=cache.mounts.values("cluster")).select_related("team"))
    exports = Export.objects.filter(cache=cache, active=True)
    shared = Dataset.shared_with.through.objects.filter(dataset__in=exports.values("dataset"))
    pairs = set(shared.values_list("dataset", "team"))
    workers = {network for route in Route.objects.filter(peer=cache) for network in route.nodes}
    rules, by_team = [], defaultdict[int, set[str]](set)
    for export in exports.exclude(dataset=None).select_related("dataset__team"):
        dataset = export.dataset
        assert dataset
        readers = [
            g for g in grants if dataset.public or g.team_id == dataset.team_id or (dataset.id, g.team_id) in pairs
        ]
        nodes = {network for grant in readers for network in grant.nodes} | workers
        # A team with no POSIX group is identified only by its nodes, so every user on them may read.
        known = {n for g in readers if not dataset.group or not g.team.gid for n in g.nodes} | workers
        rules.append(
            ExportRule(
                export.number, dataset.full_name, sorted(known), sorted(nodes - known), dataset.group, export.generation
            )
        )
        by_team[dataset.team_id] |= nodes
    teams = exports.filter(dataset=None).select_related("team")
    return [*(ExportRule(export.number, export.team.name, sorted(by_team[export.team_id])) for export in teams), *rules]


def access_warnings(dataset: Dataset, user: User) -> list[str]:
    """Return warnings about where the nodes let fewer or more people read the dataset than the hub does."""
    found = []
    for team in dataset.shared_with.none() if dataset.public else dataset.shared_with.exclude(gid=None):
        if not dataset.group:
            found.append(f"It has no group, so anybody on the nodes of team {team.name} can read it.")
        elif not dataset.gid and team.gid != dataset.group:
            found.append(f"On the nodes, people of team {team.name} can read it only if in group {dataset.group}.")
    if found:
        found.append(
            f"Give it a group that its readers share: warmset share {dataset.full_name} --with TEAM --group GID"
        )
    holding = Cache.objects.visible_to(user).filter(exports__dataset=dataset, exports__active=True)
    return found + list(filter(None, map(dataset.privacy_problem_on, holding.prefetch_related("mounts"))))


def teams_that_lose(dataset: Dataset, audience: str) -> QuerySet[Team]:
    """Return the teams that could no longer read the dataset if it were unshared with `audience`, or with anyone."""
    public, teams = _left_after(dataset, audience)
    return Team.objects.none() if public else dataset.audience().exclude(id=dataset.team_id).exclude(id__in=teams)


def who_can_still_read(dataset: Dataset, audience: str) -> str:
    """Say who can read the dataset once it is unshared with `audience`. The answer is the same before and after."""
    public, teams = _left_after(dataset, audience)
    if public:
        return (
            f"Team {audience} can still read {dataset.full_name}, because it is shared with everyone. "
            "To keep them out, stop sharing it with everyone too."
        )
    if teams:
        readers = ", ".join(team.name for team in (dataset.team, *teams))
        return f"The people of these teams can still read {dataset.full_name}: {readers}."
    return f"Only team {dataset.team.name} can still read {dataset.full_name}."


def _left_after(dataset: Dataset, audience: str) -> tuple[bool, QuerySet[Team]]:
    teams = dataset.shared_with.exclude(name__iexact=audience) if audience else Team.objects.none()
    return dataset.public and audience.lower() not in ("", names.EVERYONE), teams
