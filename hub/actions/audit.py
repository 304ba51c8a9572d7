"""The audit log. Each entry is written in the same transaction as the change that it describes."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from hub.models import AuditEntry, Cluster, Dataset, Experiment, Job, Placement, Team, User, Version

Subject = Dataset | Experiment | Placement | Team | User | Version | str

_BATCH = 1000
_MAX_BATCHES = 100  # The scheduler has other duties, so a larger backlog takes several turns.
_EXPIRE = "audit.expire"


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
    """Add an entry to the audit log. `details` must hold no secret.

    If `details` name a dataset or a cluster that is not that of `about`, pass it as `dataset` or `cluster`, since those
    decide who may read the entry. The detail `teams` names further teams, without showing the entry to their owners.
    For an entry about a user, with no `team`, it is by default the teams that the user is in.
    """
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
    elif isinstance(about, User):
        if not team and "teams" not in details:
            details["teams"] = sorted(about.memberships.values_list("team__name", flat=True))
        about = about.username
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


def origin_of(actor: User) -> dict[str, Any]:
    """Return the arguments that a job needs if it is to record a change in the actor's name."""
    return {"address": actor.address, "token": actor.token and actor.token.id}


def actor_of(job: Job) -> User:
    """Return who asked for the job, with their rights as they are now, and what `origin_of` saved."""
    actor = User.objects.get(id=job.user_id or 0)
    actor.address, actor.token = job.args.get("address", ""), actor.tokens.filter(id=job.args.get("token")).first()
    return actor


def expire() -> None:
    """Delete the entries that are older than WARMSET_KEEP_AUDIT, oldest first, and record that in one entry."""
    if not (seconds := settings.WARMSET.audit_seconds):
        return
    cutoff = timezone.now() - timedelta(seconds=seconds)
    old = AuditEntry.objects.filter(at__lt=cutoff).order_by("at")
    if not old.exclude(action=_EXPIRE).exists():  # Otherwise each such entry would cause another, for ever.
        return
    details: dict[str, Any] = {"entries": 0, "older_than": cutoff.isoformat(timespec="seconds")}
    receipt = AuditEntry(action=_EXPIRE, subject="audit log", details=details)
    for _ in range(_MAX_BATCHES):
        with transaction.atomic():  # So that the count is true even if the process dies.
            if not (deleted := AuditEntry.objects.filter(id__in=old.values("id")[:_BATCH]).delete()[0]):
                return
            details["entries"] += deleted
            receipt.save()
