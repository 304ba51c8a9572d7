"""Resolving a reference with one prepared query. Most requests begin with that."""

from django.db.models import QuerySet
from django.db.models.functions import Lower

from hub import names
from hub.models import Dataset, User, Version
from hub.models.prepared import prepared


def resolve(viewer: User, text: str) -> Version:
    """Return what `Dataset.objects.visible_to(viewer).resolve(text)` does. That also explains a failure."""
    ref = names.parse_ref(text)
    found = _version(viewer, ref.team.lower(), ref.name.lower(), ref.number, ref.digest, ref.tag)
    return found[0] if found else Dataset.objects.visible_to(viewer).resolve(text)


@prepared
def _version(
    viewer: User, team: str, name: str, number: int | None, digest: str | None, tag: str | None
) -> QuerySet[Version]:
    datasets = Dataset.objects.visible_to(viewer).alias(lower_team=Lower("team__name"), lower_name=Lower("name"))
    wanted = {"number": number, "digest": digest, "tags__name": tag}
    versions = Version.objects.filter(
        dataset__in=datasets.filter(lower_team=team, lower_name=name),
        deleted_at=None,
        **{field: value for field, value in wanted.items() if value is not None},
    )
    return versions.select_related("dataset__team").order_by("-number" if digest is None else "number")[:1]
