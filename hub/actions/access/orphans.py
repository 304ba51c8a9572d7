"""Taking over an orphan, or dismissing it."""

from django.db import transaction

from hub.actions import orphaning
from hub.actions.access import dependents
from hub.actions.caches import pins, rules
from hub.actions.catalog import follows
from hub.errors import Conflict, Forbidden
from hub.models import Orphan, Team, User
from hub.reads import orphans, rights


def find(actor: User, orphan_id: int) -> Orphan:
    return orphans.seen_by(actor).numbered(orphan_id)


@transaction.atomic
def take_over(actor: User, orphan_id: int) -> Orphan:
    """Make it work again, in the actor's name. A pin's version is cached again if it has been evicted."""
    User.objects.select_for_update(no_key=True).get(id=actor.id)  # So that a removal of the actor sees it.
    orphan = find(actor, orphan_id)
    if not orphan.can_take_over:
        raise Conflict("handover_refused", f"{orphan.title}, and it cannot be taken over. Dismiss it.")
    if placement := orphan.placement:
        own = placement.pins.in_force().filter(user=actor, rule=None).first()
        reason, end = dependents.joined_terms(own, orphan) if own else (orphan.reason, orphan.until)
        until = end.isoformat() if end else ""
        pins.pin(actor, placement.version.ref, cache=placement.cache.name, reason=reason, until=until)
    elif rule := orphan.rule:
        rules.add(actor, rule.ref, [rule.cluster.name])
    elif follow := orphan.follow:
        if lack := rights.lacks_for_follow(actor, follow):
            advice = " An administrator grants a source with `warmset grant TEAM --source NAME`."
            raise Forbidden(lack + advice * (not rights.lacks_for_tags(actor, follow)))
        follows.give(follow, actor)
    elif credential := orphan.token or orphan.s3_key:
        dependents.give_credential(credential, actor)
    else:
        assert orphan.team_id
        dependents.make_owner(actor, Team.objects.lock(orphan.team_id))
    Orphan.objects.filter(id=orphan.id).delete()
    orphaning.log(actor, "orphan.take_over", orphan)
    return orphan


@transaction.atomic
def dismiss(actor: User, orphan_id: int) -> Orphan:
    """Forget it. A stopped rule or follow is removed."""
    orphan = find(actor, orphan_id)
    if stopped := orphan.rule or orphan.follow:
        # Under this lock, nobody can take it over between the check and the deletion.
        type(stopped).objects.select_for_update().filter(id=stopped.id).order_by().exists()
        find(actor, orphan_id)
        stopped.delete()
    Orphan.objects.filter(id=orphan_id).delete()
    orphaning.log(actor, "orphan.dismiss", orphan)
    return orphan
