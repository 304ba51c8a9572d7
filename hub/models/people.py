from typing import Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower

from caching.errors import show
from hub.errors import Forbidden, NotFound


class Role(models.TextChoices):
    VIEWER = "viewer"
    MEMBER = "member"
    OWNER = "owner"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    is_admin = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)  # Runs refer to their user, so the row stays.

    USERNAME_FIELD = "username"
    objects = UserManager()

    @property
    def is_active(self) -> bool:  # type: ignore[override]
        return self.deleted_at is None

    def has_role(self, team: "Team", least: Role) -> bool:
        enough = Role.values[Role.values.index(least) :]
        return self.is_admin or self.memberships.filter(team=team, role__in=enough).exists()

    def require_role(self, team: "Team", least: Role, doing: str) -> None:
        if not self.has_role(team, least):
            raise Forbidden(f"To {doing}, you need the role {least} in team {team.name}. Ask one of its owners.")

    def require_admin(self, doing: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only an administrator can {doing}.")


class TeamQuerySet(models.QuerySet["Team"]):
    def visible_to(self, user: User) -> Self:
        """The root of all visibility: every other `visible_to` is built on this one."""
        return self.all() if user.is_admin else self.filter(memberships__user=user)

    def lock(self, team_id: int) -> "Team":
        """Serialises new versions, and keeps the store's collector and the team's writers apart."""
        return self.select_for_update(no_key=True).get(id=team_id)

    def named(self, name: str) -> "Team":
        if team := self.filter(name__iexact=name).first():
            return team
        raise NotFound(
            f"There is no team {show(name)} among yours. See them with `warmset team ls`; "
            "an administrator adds one with `warmset team add`."
        )


class Team(models.Model):
    name = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = TeamQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_team_per_name")]


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    fingerprint = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]


class SignInLink(models.Model):
    """Signs its user in once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="sign_in_links")
    fingerprint = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
