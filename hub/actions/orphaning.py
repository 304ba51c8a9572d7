"""Recording an orphan. `access.orphans` has what people can then do about it."""

from typing import Any

from hub.actions import audit
from hub.models import Orphan, User


def record(actor: User | None, orphan: Orphan) -> None:
    """Save the orphan and log it. If its subject is an orphan already, only the detail is brought up to date."""
    subject = {name: row for name in ("follow", "rule", "token", "s3_key", "run") if (row := getattr(orphan, name))}
    if not (subject and Orphan.objects.filter(**subject).update(detail=orphan.detail, user=orphan.user)):
        orphan.save()
        log(actor, "orphan.create", orphan, detail=orphan.detail)


def log(actor: User | None, action: str, orphan: Orphan, **details: Any) -> None:
    details = {"kind": orphan.kind, "of": orphan.user.username, **details}
    audit.record(
        actor, action, orphan.name, team=orphan.team, dataset=orphan.dataset, cluster=orphan.cluster, **details
    )
