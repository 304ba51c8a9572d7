"""Datasets that follow their sources. An import creates the follow, and the scheduler repeats that import."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import audit, orphaning
from hub.actions.catalog import imports
from hub.errors import Conflict
from hub.models import Dataset, Follow, Job, Orphan, Role, User
from hub.reads import rights

STOPPED = "The imports stop, so the dataset and its tags go stale."


@transaction.atomic
def unfollow(actor: User, name: str) -> Dataset:
    dataset = Dataset.objects.visible_to(actor).named(name)
    actor.require_role(dataset.team, Role.MEMBER, "stop following a source")
    if not Follow.objects.filter(dataset=dataset).delete()[0]:
        raise Conflict("not_following", f"{dataset.full_name} follows no source. See which do: warmset follows")
    audit.record(actor, "dataset.unfollow", dataset)
    return dataset


def give(follow: Follow, user: User) -> None:
    """Make the follow act for `user`, whose rights the caller has checked. If it had stopped, it imports at once."""
    row = Follow.objects.filter(id=follow.id)
    row.update(user=user)
    if Orphan.objects.filter(follow=follow).delete()[0]:
        row.update(due_at=timezone.now(), problem="")


def stop(actor: User | None, follow: Follow, lack: str) -> None:
    """Make the follow an orphan, because its user lacks a right. It resumes if they get that back."""
    row = Follow.objects.filter(id=follow.id)
    follow.problem = f"It acts for {follow.user.username}. {lack}"
    if row.update(problem=follow.problem):
        row.filter(job__finished_at__isnull=False).update(job=None)  # Its error would hide the problem.
        orphaning.record(actor, orphan_of(follow, f"{lack} {STOPPED}"))


def orphan_of(follow: Follow, detail: str = "") -> Orphan:
    dataset = follow.dataset
    where = {"team": dataset.team, "dataset": dataset}
    return Orphan(
        kind=Orphan.Kind.FOLLOW, name=dataset.full_name, user=follow.user, detail=detail, follow=follow, **where
    )


def start_due() -> None:
    """Poll the source of each follow that is due, unless its last import is still running."""
    now = timezone.now()
    for follow_id in Follow.objects.filter(due_at__lte=now).order_by().values_list("id", flat=True):
        with transaction.atomic():
            follow = Follow.objects.select_for_update().filter(id=follow_id, due_at__lte=now).order_by().first()
            if follow:
                follow.due_at = now + timedelta(seconds=follow.every_seconds)
                if not follow.job or follow.job.finished_at:
                    _poll(follow)
                follow.save(update_fields=["due_at", "job", "problem"])


def _poll(follow: Follow) -> None:
    """Record how the follow's last import ended, and queue the next. The caller saves the follow."""
    earlier, follow.job = follow.job, None
    follow.problem = earlier.error["detail"] if earlier and earlier.error else ""
    if earlier and earlier.kind == "follow" and not (earlier.result or {}).get("created"):
        Job.objects.filter(id=earlier.id).delete()  # Polls that found nothing would flood the list of jobs.
    if lack := rights.lacks_for_follow(follow.user, follow):
        stop(None, follow, lack)
        return
    Orphan.objects.filter(follow=follow).delete()
    try:
        follow.job = imports.repeat(follow)
    except WarmsetError as error:
        follow.problem = f"It acts for {follow.user.username}. {error.detail}"
