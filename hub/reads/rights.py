"""Whether a person has the rights that a pin, a rule or a follow needs.

Each function returns what they lack, as a sentence about them, or "" if they lack nothing.
"""

from django.db.models import QuerySet

from caching.sources import parse_address
from hub.models import Cache, Cluster, Dataset, Follow, Grant, Role, Rule, Source, Team, User


def lacks_role(user: User, team: Team, role: Role) -> str:
    if not user.is_active:
        return removed(user)
    return "" if user.has_role(team, role) else f"{user.username} does not have the role {role} in team {team.name}."


def lacks_for_pin(user: User, dataset: Dataset, cache: Cache) -> str:
    return _lacks_for_caching(user, dataset, Grant.objects.filter(cluster__mounts__cache=cache), f"cache {cache.name}")


def lacks_for_rule(user: User, rule: Rule) -> str:
    # Another cluster's grant will do if that mounts the same cache, provided that the user can see the rule's cluster.
    grants = Grant.objects.filter(cluster__mounts__cache__mounts__cluster=rule.cluster_id)
    grants = grants | Grant.objects.filter(cluster=rule.cluster_id)
    if not Cluster.objects.visible_to(user).filter(id=rule.cluster_id).exists():
        grants = grants.none()
    return _lacks_for_caching(user, rule.dataset, grants, f"cluster {rule.cluster.name}")


def lacks_for_follow(user: User, follow: Follow) -> str:
    team, request = follow.dataset.team, follow.request
    if (lack := lacks_role(user, team, Role.MEMBER)) or user.is_admin:
        return lack
    if lack := lacks_for_tags(user, follow):
        return lack
    granted = list(Source.objects.filter(teams=team))
    urls = filter(None, [*(part["url"] for part in request["parts"]), request.get("links_url")])
    if all(any(source.covers(parse_address(url)) for source in granted) for url in urls):
        return ""
    return f"No source that team {team.name} is granted covers its address, and {user.username} is no administrator."


def lacks_for_tags(user: User, follow: Follow) -> str:
    team, tags = follow.dataset.team, follow.dataset.tags.filter(name__in=follow.request["tags"])
    if user.has_role(team, Role.OWNER) or not (tag := tags.filter(protected=True).first()):
        return ""
    return f"It moves the protected tag {tag.name}, and {user.username} is no owner of team {team.name}."


def removed(user: User) -> str:
    return f"{user.username} was removed from the hub."


def _lacks_for_caching(user: User, dataset: Dataset, grants: QuerySet[Grant], place: str) -> str:
    if not user.is_active:
        return removed(user)
    if not dataset.allows_caching_by(user):
        return f"{user.username} does not have the role member in a team that may read {dataset.full_name}."
    readers = Team.objects.visible_to(user).filter(id__in=dataset.audience())
    if user.is_admin or grants.filter(team__in=readers).exists():
        return ""
    return f"No team of {user.username} that may read {dataset.full_name} is granted {place}."
