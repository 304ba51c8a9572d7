"""The audit log. An entry is written in the transaction of its change."""

from typing import Any

from hub.models import AuditEntry, Cluster, Dataset, Experiment, Placement, Team, User, Version

Subject = Dataset | Experiment | Placement | Team | Version | str


def record(
    actor: User | None,
    action: str,
    about: Subject,
    *,
    team: Team | None = None,
    dataset: Dataset | None = None,
    cluster: Cluster | None = None,
    **details: Any,
) -> None:
    """`details` must hold no secret. Any dataset or cluster that they name must be given, or be that of `about`."""
    if isinstance(about, Placement):
        cluster, details = about.mount_for().cluster, {"cache": about.cache.name, **details}
        about = about.version
    if isinstance(about, Version):
        dataset, about = about.dataset, about.ref
    elif isinstance(about, Dataset):
        dataset, about = about, about.full_name
    elif isinstance(about, Experiment):
        team, about = about.team, about.full_name
    elif isinstance(about, Team):
        team, about = about, about.name
    AuditEntry.objects.create(
        user=actor,
        token=actor.token.id if actor and actor.token else None,
        address=actor.address if actor else "",
        action=action,
        subject=about,
        details={key: value for key, value in details.items() if value not in (None, "", [])},
        team_id=team.id if team else dataset.team_id if dataset else None,
        dataset=dataset,
        cluster=cluster,
    )
