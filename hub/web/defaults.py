"""The choices that a form starts with, so that submitting it as it is offered can work."""

from django.db.models import Exists, OuterRef, QuerySet

from hub.models import Cache, Cluster, Mount, Role, Source, Team, User


def clusters_with_a_cache(user: User) -> QuerySet[Cluster]:
    """Return the user's clusters that have a cache. Those where one can take a fill now come first."""
    mounts = Mount.objects.filter(cluster=OuterRef("id"), cache__removed_at=None)
    takes_fills = Exists(mounts.filter(cache__in=Cache.objects.up().filter(draining=False)))
    return Cluster.objects.visible_to(user).filter(Exists(mounts)).order_by(takes_fills.desc(), "name")


def importable_sources(user: User) -> QuerySet[Source]:
    """Return the sources of the teams in which the user may import. A viewer may see a source, but not use it."""
    if user.is_admin:
        return Source.objects.all()
    return Source.objects.filter(teams__in=Team.objects.with_role(user, Role.MEMBER)).distinct()


def importing_team(user: User) -> Team | None:
    """Return a team that has a source, and in which the user may import."""
    return Team.objects.with_role(user, Role.MEMBER).exclude(sources=None).first()
