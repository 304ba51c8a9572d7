"""Rules that keep a tag warm on a cluster. Each rule owns a pin, which it moves when the tag moves."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError
from hub import names
from hub.actions import audit, orphaning
from hub.actions.caches import placements
from hub.errors import NotFound
from hub.jobs import queue
from hub.models import Cache, Cluster, Dataset, Orphan, Pin, Placement, Role, Rule, User
from hub.reads import rights

STOPPED = "The rule stops, and no longer caches or pins the tag's version."

# Moving a tag makes its rules due at once. This interval catches every other change.
_POLL_EVERY = timedelta(minutes=1)
_RETRY_AFTER_FAILURE = timedelta(minutes=15)


@transaction.atomic
def add(actor: User, ref: str, clusters: Sequence[str]) -> list[Rule]:
    """Add a rule for each cluster, and apply it. The actor takes over a rule that exists already."""
    dataset, tag = _dataset_and_tag(actor, ref)
    placements.version_to_cache(actor, ref, "keep a tag warm")
    target_clusters = _clusters(actor, clusters)
    Cache.objects.lock_for_clusters(target_clusters)
    added = []
    for target_cluster in target_clusters:
        fields = {"user": actor, "due_at": timezone.now() + _POLL_EVERY, "problem": ""}
        added.append(rule := dataset.rules.update_or_create(tag=tag, cluster=target_cluster, defaults=fields)[0])
        rule.pins.update(user=actor)
        _apply(rule, back_off=False)
        Orphan.objects.filter(rule=rule).delete()
        audit.record(actor, "rule.add", rule.ref, dataset=dataset, cluster=target_cluster, on=target_cluster.name)
    return added


@transaction.atomic
def remove(actor: User, ref: str, clusters: Sequence[str]) -> list[str]:
    """Remove the tag's rules from these clusters, or from all, and return the clusters' names.

    The versions that the rules pinned stay cached until they go stale.
    """
    dataset, tag = _dataset_and_tag(actor, ref)
    rules = Rule.objects.visible_to(actor).filter(dataset=dataset, tag=tag).select_related("cluster", "user")
    found = list(rules.filter(cluster__in=_clusters(actor, clusters)) if clusters else rules)
    if not found:
        raise NotFound(f"No rule keeps {dataset.full_name}@{tag} warm there. See them with `warmset rule ls`.")
    for rule in found:
        if rule.user != actor:
            actor.require_role(dataset.team, Role.OWNER, f"remove a rule of {rule.user.username}")
        audit.record(actor, "rule.remove", rule.ref, dataset=dataset, cluster=rule.cluster, on=rule.cluster.name)
        rule.delete()
    return [rule.cluster.name for rule in found]


def give(rule: Rule, user: User) -> None:
    """Make the rule act for `user`, whose rights the caller has checked. Its version stays pinned throughout."""
    rule.pins.update(user=user)
    Rule.objects.filter(id=rule.id).update(user=user, due_at=timezone.now(), problem="")
    Orphan.objects.filter(rule=rule).delete()


@transaction.atomic
def stop(actor: User | None, rule: Rule, lack: str) -> None:
    """Make the rule an orphan, because its user lacks a right. It resumes if they get that back."""
    _unpin(rule)
    if Rule.objects.filter(id=rule.id, user=rule.user).update(problem=f"It acts for {rule.user.username}. {lack}"):
        orphaning.record(actor, orphan_of(rule, f"{lack} {STOPPED}"))


def orphan_of(rule: Rule, detail: str = "") -> Orphan:
    where = {"team": rule.dataset.team, "dataset": rule.dataset, "cluster": rule.cluster}
    name = f"{rule.ref} on {rule.cluster.name}"
    return Orphan(kind=Orphan.Kind.RULE, name=name, user=rule.user, detail=detail, rule=rule, **where)


def apply_due() -> None:
    now = timezone.now()
    for rule in Rule.objects.filter(due_at__lte=now).order_by():
        row = Rule.objects.filter(id=rule.id, user=rule.user_id)  # It may be handed over meanwhile.
        # Claim the rule in a transaction of its own. Whoever moves a tag holds locks that come after the cache's in the
        # lock order.
        if not row.filter(due_at=rule.due_at).update(due_at=now + _POLL_EVERY):
            continue
        if lack := rights.lacks_for_rule(rule.user, rule):
            stop(None, rule, lack)
            continue
        if rule.problem:
            Orphan.objects.filter(rule=rule).delete()
        try:
            row.update(problem=_apply(rule, back_off=True))
        except WarmsetError as error:
            _unpin(rule)
            row.update(problem=f"It acts for {rule.user.username}. {error.detail}")


@transaction.atomic
def _apply(rule: Rule, *, back_off: bool) -> str:
    """Move the rule's pin to the version that its tag names. Returns the error of its last fill, if that failed.

    With `back_off`, a failed fill is retried only after a delay.
    """
    version = placements.version_to_cache(rule.user, rule.ref, "keep a tag warm")
    target_cluster = Cluster.objects.visible_to(rule.user).named(rule.cluster.name)
    held = Placement.objects.filter(pins__rule=rule, version=version, cache__draining=False).present().first()
    job = held.job if held and held.state == Placement.State.FAILED else None
    if held and not job:
        return ""
    problem = job.error["detail"] if job and job.error else ""
    if not (back_off and job and timezone.now() - (job.finished_at or job.created_at) < _RETRY_AFTER_FAILURE):
        placement = placements.place_all(rule.user, {"": version}, target_cluster, queue.NORMAL)[""]
        # Unpin the old version at once, or a cache with room for only one would wait for ever.
        rule.pins.all().delete()
        if current := Rule.objects.select_for_update().filter(id=rule.id).order_by("id").first():
            Pin.objects.create(placement=placement, user=current.user, rule=rule, reason=f"Keeps @{rule.tag} warm")
    return problem


def _unpin(rule: Rule) -> None:
    """Delete the rule's pin, unless the rule has been handed over since it was read."""
    rule.pins.filter(rule__user=rule.user_id).delete()


def _dataset_and_tag(actor: User, text: str) -> tuple[Dataset, str]:
    ref = names.parse_ref(text)
    if ref.number is not None or ref.digest:
        raise WarmsetError("invalid_ref", "A rule follows a tag, or @latest. To hold one version, use `warmset pin`.")
    return Dataset.objects.visible_to(actor).named(f"{ref.team}/{ref.name}"), ref.tag or "latest"


def _clusters(actor: User, cluster_names: Sequence[str]) -> list[Cluster]:
    return list(dict.fromkeys(placements.choose_cluster(actor, name) for name in cluster_names or [""]))
