"""Users, teams, roles, tokens, S3 keys and sign-in."""

from functools import cached_property
from typing import Any, Self, TypeVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from caching.errors import quoted
from hub.errors import Forbidden, NotFound
from hub.models.prepared import only, prepared


class Role(models.TextChoices):
    VIEWER = "viewer"
    MEMBER = "member"
    OWNER = "owner"


class Scope(models.TextChoices):
    """How much of its owner's rights a token has. Each includes those before it."""

    READ = "read"
    RUN = "run"
    WRITE = "write"
    ADMIN = "admin"


def at_least(kind: type[models.TextChoices], least: str) -> list[str]:
    """Return the roles or scopes from `least` upwards."""
    return kind.values[kind.values.index(least) :]


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def visible_to(self, user: "User") -> models.QuerySet["User"]:
        teammates = Membership.objects.filter(team__in=Team.objects.visible_to(user)).values("user")
        people = self.filter(deleted_at=None).order_by("username")
        return people if user.is_admin else people.filter(models.Q(id__in=teammates) | models.Q(id=user.id))

    def with_roles_for(self, user: "User") -> models.QuerySet["User"]:
        """Return the users that `user` may see, and prefetch only the memberships that `user` may see."""
        seen = Membership.objects.filter(team__in=Team.objects.visible_to(user)).select_related("team")
        return self.visible_to(user).prefetch_related(models.Prefetch("memberships", seen.order_by("team__name")))

    def named(self, username: str, *, seen_by: "User") -> "User":
        if user := self.visible_to(seen_by).filter(username__iexact=username).first():
            return user
        raise NotFound(f"There is no user {quoted(username)} in your teams. See them with `warmset user ls`.")


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    is_admin = models.BooleanField(default=False)
    admin_from_sso = models.BooleanField(default=False)
    is_service = models.BooleanField(default=False)  # A service account, which has only tokens and belongs to one team.
    sso_identity = models.CharField(max_length=64, blank=True)  # A hash of the provider's issuer and subject.
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)  # Runs refer to their user, so the row stays.
    # Single sign-on gives no role in these teams.
    kept_out_of: "models.ManyToManyField[Team, Any]" = models.ManyToManyField("Team", related_name="kept_out")

    # The token and the client address of the current request. They are not stored.
    token: "Token | None" = None
    address = ""

    USERNAME_FIELD = "username"
    objects = UserManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="one_user_per_name"),
            models.UniqueConstraint(
                fields=["sso_identity"], condition=~models.Q(sso_identity=""), name="one_user_per_identity"
            ),
        ]

    @property
    def is_active(self) -> bool:  # type: ignore[override]
        return self.deleted_at is None

    @property
    def needs_password(self) -> bool:
        return not (self.has_usable_password() or self.sso_identity)

    @cached_property
    def roles(self) -> dict[int, str]:
        """Return the user's role by team id. Caching is safe, because a `User` object lasts for one request."""
        return dict(self.memberships.values_list("team", "role"))

    @property
    def is_a_member(self) -> bool:
        """Return whether the user is an administrator, or more than a viewer in some team."""
        return self.is_admin or any(role != Role.VIEWER for role in self.roles.values())

    def has_role(self, team: "Team", least: Role) -> bool:
        return self.is_admin or self.roles.get(team.id) in at_least(Role, least)

    def require_role(self, team: "Team", least: Role, doing: str) -> None:
        if not self.has_role(team, least):
            raise Forbidden(f"To {doing}, you need the role {least} in team {team.name}. Ask one of its owners.")

    def require_admin(self, doing: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only an administrator can {doing}.")


class TeamQuerySet(models.QuerySet["Team"]):
    def visible_to(self, user: User) -> Self:
        """Return the user's teams, or all for an administrator. Every other `visible_to` builds on this one."""
        return self.all() if user.is_admin else self.filter(memberships__user=user)

    def with_role(self, user: User, least: Role) -> Self:
        if user.is_admin:
            return self.all()
        return self.filter(memberships__user=user, memberships__role__in=at_least(Role, least))

    def lock(self, team_id: int) -> "Team":
        """Lock the team's row and return it.

        This serialises new versions, and keeps the store's garbage collection apart from jobs that write for the team.
        """
        return only(Team, _locked_team(team_id))

    def named(self, name: str) -> "Team":
        if team := self.filter(name__iexact=name).first():
            return team
        raise NotFound(
            f"There is no team {quoted(name)} among yours. See them with `warmset team ls`; "
            "an administrator adds one with `warmset team add`."
        )


@prepared
def _locked_team(team_id: int) -> models.QuerySet["Team"]:
    return Team.objects.select_for_update(no_key=True).filter(id=team_id)


class Team(models.Model):
    name = models.CharField(max_length=64)
    gid = models.BigIntegerField(null=True)  # The POSIX group that may read its cached datasets.
    sso_groups = models.JSONField(default=dict)  # The role that each of the provider's groups gives here.
    collecting_until = models.DateTimeField(null=True)  # Set while unused files of its store are being deleted.
    created_at = models.DateTimeField(auto_now_add=True)

    objects = TeamQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_team_per_name")]


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    from_sso = models.BooleanField(default=False)  # If so, each sign-in renews or ends it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]


C = TypeVar("C", bound="Credential")


class CredentialQuerySet(models.QuerySet[C]):
    def live(self) -> Self:
        return self.filter(models.Q(expires_at=None) | models.Q(expires_at__gt=timezone.now()), user__deleted_at=None)

    def visible_to(self, user: User) -> Self:
        """Return the user's own, and those of the service accounts in the teams that they own."""
        if user.is_admin:
            return self.all()
        owned = Team.objects.with_role(user, Role.OWNER)
        services = Membership.objects.filter(team__in=owned, user__is_service=True).values("user")
        return self.filter(models.Q(user=user) | models.Q(user__in=services))


class Credential(models.Model):
    """What tokens and S3 keys have in common: each acts for a user, can expire, and has a rate limit."""

    name = models.CharField(max_length=100)
    # Who made it, or has taken it over. Null if that is not known.
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    minute = models.BigIntegerField(default=0)  # The minute, counted from 1970, in which `requests` were made.
    requests = models.BigIntegerField(default=0)

    class Meta:
        abstract = True
        ordering = ["-id"]

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Token(Credential):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    fingerprint = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=8, choices=Scope)

    objects = CredentialQuerySet["Token"].as_manager()

    def require_scope(self, least: str) -> None:
        if self.scope not in at_least(Scope, least):
            raise Forbidden(
                f"This needs a token with the scope {least}, and this one has {self.scope}. "
                "Make another on the dashboard's Account page."
            )


class S3Key(Credential):
    """A key for the S3 endpoint. It reads what its user may read, and changes nothing."""

    user = models.ForeignKey(User, models.CASCADE, related_name="s3_keys")
    access_key_id = models.CharField(max_length=32, unique=True)
    sealed = models.TextField()  # The secret. Checking a signature needs the secret itself, so a hash would not do.
    # The token that created it, if any. Revoking a leaked token must not leave a way in.
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="s3_keys")

    objects = CredentialQuerySet["S3Key"].as_manager()


class SignInLinkQuerySet(models.QuerySet["SignInLink"]):
    def live(self) -> Self:
        return self.filter(expires_at__gt=timezone.now(), user__deleted_at=None)


class SignInLink(models.Model):
    """A link that signs its user in once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="sign_in_links")
    fingerprint = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    objects = SignInLinkQuerySet.as_manager()


class SignInTry(models.Model):
    """An attempt to sign in with a password that has not succeeded."""

    name = models.CharField(max_length=64)  # Hashed, because people sometimes type their password as their name.
    address = models.CharField(max_length=64)
    at = models.DateTimeField(auto_now_add=True, db_index=True)
