"""The choices that a form starts with, so that submitting it as it is offered can work."""

from django.db.models import QuerySet

from hub.models import Cluster, Role, Source, Team, User
from hub.reads.placements import best_clusters


def clusters_with_a_cache(user: User, ref: str = "") -> list[Cluster]:
    """Return the user's clusters that have a cache. The best for a fill of the version `ref` comes first."""
    return [cluster for cluster in best_clusters(user, ref, to_fill=True) if vars(cluster)["has_cache"]]


def importable_sources(user: User) -> QuerySet[Source]:
    """Return the sources of the teams in which the user may import. A viewer may see a source, but not use it."""
    if user.is_admin:
        return Source.objects.all()
    return Source.objects.filter(teams__in=Team.objects.with_role(user, Role.MEMBER)).distinct()


def importing_team(user: User) -> Team | None:
    """Return a team that has a source, and in which the user may import."""
    return Team.objects.with_role(user, Role.MEMBER).exclude(sources=None).first()
