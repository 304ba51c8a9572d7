"""The things that depend on a person's rights: how to find them, hand them over, or leave them as orphans."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Q

from hub.actions import audit, orphaning
from hub.actions.access.credentials import team_of
from hub.actions.caches import rules
from hub.actions.catalog import follows
from hub.models import Follow, Membership, Orphan, Pin, Placement, Role, Rule, Run, S3Key, Team, Token, User
from hub.models.pins import PinQuerySet
from hub.reads import rights

Kind = Orphan.Kind
_Answers = dict[tuple[int, int, int], tuple[str, bool]]


class Dependent(ABC):
    """One thing that depends on a person. The methods that change it need a transaction."""

    orphan: Orphan  # What it becomes if it is left. It is not saved until then, but names the thing.
    movable = True

    @abstractmethod
    def lacks(self, user: User) -> str:
        """Return the right that this needs and the user does not have, as a sentence, or ""."""

    @abstractmethod
    def is_visible_to(self, user: User) -> bool: ...

    @abstractmethod
    def effect(self, user: User) -> str:
        """Return what happens to it if `user`, who now lacks a right, hands it to nobody."""

    def unfit(self, successor: User) -> str:
        """Return why the successor cannot have it, or ""."""
        return self.lacks(successor)

    def give(self, successor: User) -> None:
        raise NotImplementedError

    def becomes_orphan(self, user: User) -> bool:
        return True

    def leave(self, actor: User | None, user: User) -> None:
        """Let `effect` happen."""
        self.orphan.detail = f"{self.lacks(user)} {self.effect(user)}"
        orphaning.record(actor, self.orphan)


def of(user: User) -> Iterator[Dependent]:
    """Yield everything that depends on the user. Ownerships come first, since they give rights that the rest need."""
    others = Membership.objects.filter(role=Role.OWNER).exclude(user=user).values("team")
    for team in Team.objects.filter(memberships__user=user, memberships__role=Role.OWNER).exclude(id__in=others):
        yield LastOwnership(user, team)
    yield from map(FollowedSource, Follow.objects.filter(user=user).select_related("dataset__team", "user"))
    yield from map(KeepWarmRule, Rule.objects.filter(user=user).select_related("dataset__team", "cluster", "user"))
    yield from pins_among(Pin.objects.filter(user=user))
    made = Q(created_by=user)
    credentials: tuple[Token | S3Key, ...] = (
        *Token.objects.live().filter(made | Q(user=user)).select_related("user"),
        *S3Key.objects.live().filter(made | Q(user=user) | Q(token__user=user)).select_related("user", "token"),
    )
    teams = sorted(user.memberships.values_list("team__name", flat=True))
    for credential in credentials:
        yield (OwnCredential if credential.user == user else MadeCredential)(user, credential, teams)
    yield from map(RunningRun, user.runs.filter(state=Run.State.RUNNING).select_related("experiment__team", "cluster"))


def pins_among(pins: PinQuerySet) -> Iterator["OwnPin"]:
    """Yield those that are in force and belong to no rule."""
    pins = pins.in_force().filter(rule=None, placement__version__deleted_at=None)
    pins = pins.select_related("placement__version__dataset__team", "placement__cache")
    answers: _Answers = {}
    yield from (OwnPin(pin, answers) for pin in pins.prefetch_related("user", "placement__cache__mounts__cluster"))


class LastOwnership(Dependent):
    def __init__(self, user: User, team: Team) -> None:
        self.team = team
        self.orphan = Orphan(kind=Kind.OWNERSHIP, name=f"team {team.name}", user=user, team=team)

    def lacks(self, user: User) -> str:
        if user.roles.get(self.team.id) == Role.OWNER:
            return ""
        return f"{user.username} was its last owner." if user.is_active else rights.removed(user)

    def is_visible_to(self, user: User) -> bool:
        return user.has_role(self.team, Role.VIEWER)

    def effect(self, user: User) -> str:
        return "The team is left with no owner, so only an administrator can manage its people and its sharing."

    def unfit(self, successor: User) -> str:
        if successor.is_service:
            return f"{successor.username} is a service account, which cannot own a team."
        return "" if self.is_visible_to(successor) else f"{successor.username} is not in team {self.team.name}."

    def give(self, successor: User) -> None:
        make_owner(successor, self.team)

    def leave(self, actor: User | None, user: User) -> None:
        Orphan.objects.filter(kind=Kind.OWNERSHIP, team=self.team).delete()
        super().leave(actor, user)


def make_owner(user: User, team: Team) -> None:
    Membership.objects.update_or_create(user=user, team=team, defaults={"role": Role.OWNER, "from_sso": False})
    user.roles[team.id] = Role.OWNER


class FollowedSource(Dependent):
    def __init__(self, follow: Follow) -> None:
        self.follow, self.orphan = follow, follows.orphan_of(follow)

    def lacks(self, user: User) -> str:
        return rights.lacks_for_follow(user, self.follow)

    def is_visible_to(self, user: User) -> bool:
        return user.has_role(self.follow.dataset.team, Role.VIEWER)

    def effect(self, user: User) -> str:
        return follows.STOPPED

    def give(self, successor: User) -> None:
        follows.give(self.follow, successor)

    def leave(self, actor: User | None, user: User) -> None:
        follows.stop(actor, self.follow, self.lacks(user))


class KeepWarmRule(Dependent):
    def __init__(self, rule: Rule) -> None:
        self.rule, self.orphan = rule, rules.orphan_of(rule)

    def lacks(self, user: User) -> str:
        return rights.lacks_for_rule(user, self.rule)

    def is_visible_to(self, user: User) -> bool:
        return Rule.objects.visible_to(user).filter(id=self.rule.id).exists()

    def effect(self, user: User) -> str:
        return rules.STOPPED

    def give(self, successor: User) -> None:
        rules.give(self.rule, successor)

    def leave(self, actor: User | None, user: User) -> None:
        rules.stop(actor, self.rule, self.lacks(user))


class OwnPin(Dependent):
    def __init__(self, pin: Pin, answers: _Answers) -> None:
        self._answers = answers
        self.pin, self.placement, self.dataset = pin, pin.placement, pin.placement.version.dataset
        self.orphan = Orphan(
            kind=Kind.PIN,
            name=f"{self.placement.version.ref} on {self.placement.cache.name}",
            user=pin.user,
            team=self.dataset.team,
            dataset=self.dataset,
            cluster=self.placement.mount_for().cluster,
            placement=self.placement,
            reason=pin.reason,
            until=pin.until,
        )

    def lacks(self, user: User) -> str:
        return self._ask(user)[0]

    def is_visible_to(self, user: User) -> bool:
        return self._ask(user)[1]

    def _ask(self, user: User) -> tuple[str, bool]:
        """Ask once for all of a dataset's pins on a cache. A user is a different object before and after a change."""
        if (key := (id(user), self.dataset.id, self.placement.cache_id)) not in self._answers:
            sees = user.is_active and Placement.objects.visible_to(user).filter(id=self.placement.id).exists()
            self._answers[key] = rights.lacks_for_pin(user, self.dataset, self.placement.cache), sees
        return self._answers[key]

    def effect(self, user: User) -> str:
        if self.is_visible_to(user):
            return f"It stays in the name of {user.username}."
        return "The pin ends, and no longer protects the version from eviction."

    def give(self, successor: User) -> None:
        """Move the pin. If the successor has one there too, theirs takes the later of the two ends."""
        mine = Pin.objects.filter(id=self.pin.id)
        if not (theirs := self.placement.pins.filter(user=successor, rule=None).first()):
            mine.update(user=successor)
            return
        theirs.reason, theirs.until = joined_terms(theirs, self.pin)
        theirs.save(update_fields=["until", "reason"])
        mine.delete()

    def becomes_orphan(self, user: User) -> bool:
        return not self.is_visible_to(user)

    def leave(self, actor: User | None, user: User) -> None:
        if self.becomes_orphan(user):
            Pin.objects.filter(id=self.pin.id).delete()
            super().leave(actor, user)


def joined_terms(pin: Pin, other: Pin | Orphan) -> tuple[str, datetime | None]:
    """Return both reasons, and the later end."""
    end = max(pin.until, other.until) if pin.until and other.until else None
    return "; ".join(dict.fromkeys(filter(None, [pin.reason, other.reason]))), end


class _Credential(Dependent):
    def __init__(self, user: User, credential: Token | S3Key, teams: list[str]) -> None:
        owner = credential.user
        self.credential, self.orphan = credential, Orphan(user=user, team=team_of(owner), until=credential.expires_at)
        if isinstance(credential, Token):
            self.orphan.kind, self.orphan.token, label = Kind.TOKEN, credential, f"#{credential.id}"
        else:
            self.orphan.kind, self.orphan.s3_key, label = Kind.S3_KEY, credential, credential.access_key_id
        self.orphan.name = f"{credential.name or label} of {owner.username}"
        self._teams = teams if owner == user else []  # For the audit log, which is written once they have left.

    def lacks(self, user: User) -> str:
        return "" if user.is_active else rights.removed(user)

    def is_visible_to(self, user: User) -> bool:
        return type(self.credential).objects.visible_to(user).filter(id=self.credential.id).exists()

    def log_revocation(self, actor: User | None) -> None:
        """Log its end. Closing the account is what deletes it."""
        row, team = self.credential, self.orphan.team
        facts: dict[str, Any] = {"team": team, "teams": [] if team else self._teams, "name": row.name}
        if isinstance(row, Token):
            audit.record(actor, "token.revoke", row.user, id=row.id, **facts)
        else:
            audit.record(actor, "s3_key.revoke", row.user, access_key_id=row.access_key_id, **facts)


class OwnCredential(_Credential):
    """The person's own token or S3 key. It cannot be handed over, because they know its secret."""

    movable = False

    def effect(self, user: User) -> str:
        used = self.credential.last_used_at
        use = f"Whatever last used it, on {used:%Y-%m-%d}, needs another." if used else "It was never used."
        return f"It is revoked. {use}"

    def becomes_orphan(self, user: User) -> bool:
        return False

    def leave(self, actor: User | None, user: User) -> None:
        self.log_revocation(actor)


class MadeCredential(_Credential):
    """A token or S3 key that the person made for another account, usually a service account."""

    def lacks(self, user: User) -> str:
        if self.orphan.team:
            return rights.lacks_role(user, self.orphan.team, Role.OWNER)
        return super().lacks(user) or ("" if user.is_admin else f"{user.username} is not an administrator.")

    def effect(self, user: User) -> str:
        if self._ends_with(user):
            return "The key ends with the token that made it. Whatever uses it needs another."
        return f"It keeps working, but {user.username} made it and may still know its secret."

    def give(self, successor: User) -> None:
        give_credential(self.credential, successor)

    def leave(self, actor: User | None, user: User) -> None:
        if self._ends_with(user):
            self.log_revocation(actor)
            Orphan.objects.filter(s3_key=self.orphan.s3_key).delete()
            self.orphan.s3_key = None
        super().leave(actor, user)

    def _ends_with(self, user: User) -> bool:
        token = self.credential.token if isinstance(self.credential, S3Key) else None
        return bool(not user.is_active and token and token.user_id == user.id)


def give_credential(credential: Token | S3Key, successor: User) -> None:
    if isinstance(credential, Token):
        Token.objects.filter(id=credential.id).update(created_by=successor)
        Orphan.objects.filter(token=credential).delete()
    else:  # The key must not end with its maker's token.
        S3Key.objects.filter(id=credential.id).update(created_by=successor, token=None)
        Orphan.objects.filter(s3_key=credential).delete()


class RunningRun(Dependent):
    """A run cannot be handed over, because its nodes hold its user's token."""

    movable = False

    def __init__(self, run: Run) -> None:
        self.run, self.outputs = run, list(run.outputs.select_related("team"))
        team = run.experiment.team if run.experiment else next((output.team for output in self.outputs), None)
        self.orphan = Orphan(
            kind=Kind.RUN, name=f"run {run.id}", user=run.user, team=team, cluster=run.cluster, run=run
        )

    def lacks(self, user: User) -> str:
        if not user.is_active:
            return rights.removed(user)
        if not self.is_visible_to(user):
            return f"{user.username} may no longer see a dataset or a team that it needs."
        return next(filter(None, (rights.lacks_role(user, output.team, Role.MEMBER) for output in self.outputs)), "")

    def is_visible_to(self, user: User) -> bool:
        return user.is_active and Run.objects.visible_to(user).filter(id=self.run.id).exists()

    def effect(self, user: User) -> str:
        outputs = "Its outputs cannot be published." if self.outputs else ""
        if self.is_visible_to(user):
            return outputs
        return f"Its heartbeats are refused, so its lease runs out and its data can be evicted. {outputs}".strip()
