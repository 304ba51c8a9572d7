"""Adding and changing teams, and granting them sources and clusters."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from hub import names
from hub.actions import audit
from hub.actions.access.lost_access import Effects, taking_access
from hub.actions.caches import exports
from hub.actions.naming import save_new
from hub.errors import Conflict
from hub.models import Cache, Cluster, Follow, Grant, Job, Orphan, Role, Source, Team, User
from hub.reads import dependents

MAX_SSO_GROUPS = 1000


def add_team(actor: User, name: str) -> Team:
    actor.require_admin("add a team")
    if name.lower() == names.EVERYONE:
        raise WarmsetError("invalid_name", f"{name} cannot name a team, since sharing with it means all teams.")
    return save_new(actor, Team(name=name))


@transaction.atomic
def change_team(
    actor: User, name: str, *, group: str | None = None, sso_groups: Mapping[str, str] | None = None
) -> tuple[Team, Job | None]:
    """Change a team's POSIX `group`, or the roles that single sign-on gives in it.

    `sso_groups` maps a group of the identity provider to a role, or to `none` to remove that mapping.
    """
    actor.require_admin("change a team")
    team = Team.objects.named(name)
    caches = exports.lock_all() if group is not None else []
    team = Team.objects.lock(team.id)
    if group is not None:
        team.gid = names.parse_group(group)
    before = len(team.sso_groups)
    for sso_group, role in (sso_groups or {}).items():
        if role not in (*Role.values, "none"):
            raise WarmsetError("invalid_role", f"{quoted(role)} is not a role. Use viewer, member, owner or none.")
        team.sso_groups[sso_group] = role
    team.sso_groups = {sso_group: role for sso_group, role in team.sso_groups.items() if role != "none"}
    if len(team.sso_groups) > max(MAX_SSO_GROUPS, before):
        detail = f"A team may have at most {MAX_SSO_GROUPS:,} sign-on groups. Drop some with the role `none`."
        raise WarmsetError("too_many_groups", detail)
    team.save()
    audit.record(actor, "team.change", team, group=group, sso_groups=dict(sso_groups or {}) or None)
    return team, exports.start_update(actor, caches)


@transaction.atomic
def set_source_grant(
    actor: User, source_name: str, team_name: str, *, granted: bool, effects: Effects | None = None
) -> Source:
    """Grant or revoke a team's right to import from a source. Imported versions stay readable either way."""
    actor.require_admin("grant or revoke a source")
    source, team = Source.objects.named(source_name), Team.objects.named(team_name)
    if granted:
        source.teams.add(team)
        Follow.objects.filter(dataset__team=team, id__in=Orphan.objects.values("follow")).update(due_at=timezone.now())
    else:
        with taking_access(actor, effects, follows=Q(dataset__team=team)):
            source.teams.remove(team)
    audit.record(actor, "source.grant" if granted else "source.revoke", source.name, team=team)
    return source


@transaction.atomic
def grant_cluster(
    actor: User, cluster_name: str, team_name: str, nodes: Sequence[str] | None = None
) -> tuple[Grant, Job | None]:
    """Grant a team a cluster. `nodes`, if given, replaces the addresses of the team's nodes on it."""
    actor.require_admin("grant a cluster")
    cluster, team = Cluster.objects.named(cluster_name), Team.objects.named(team_name)
    caches = _lock_caches_of(cluster)
    changes = {} if nodes is None else {"nodes": names.parse_networks(nodes)}
    grant, _ = Grant.objects.update_or_create(team=team, cluster=cluster, defaults=changes)
    audit.record(actor, "cluster.grant", cluster.name, team=team, cluster=cluster, nodes=grant.nodes)
    return grant, exports.start_update(actor, caches)


@transaction.atomic
def revoke_cluster(actor: User, cluster_name: str, team_name: str, effects: Effects | None = None) -> Job | None:
    actor.require_admin("revoke a cluster")
    cluster, team = Cluster.objects.named(cluster_name), Team.objects.named(team_name)
    caches = _lock_caches_of(cluster)
    if effects is not None:
        effects += dependents.of_cluster_grant(actor, team, cluster)
    people = Q(user__in=team.memberships.values("user"))
    with taking_access(actor, effects, pins=people & Q(placement__cache__in=caches), rules=people):
        if not team.grants.filter(cluster=cluster).delete()[0]:
            raise Conflict("not_granted", f"Team {team.name} has no grant of cluster {cluster.name}.")
    audit.record(actor, "cluster.revoke", cluster.name, team=team, cluster=cluster)
    return exports.start_update(actor, caches)


def _lock_caches_of(cluster: Cluster) -> list[Cache]:
    ids = Cache.objects.active().filter(mounts__cluster=cluster).values_list("id", flat=True)
    return list(Cache.objects.lock_all(ids).values())
