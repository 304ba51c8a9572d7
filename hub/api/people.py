"""Routes for users, invitations and team membership."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from hub.actions.access import people
from hub.actions.access.handovers import Handover
from hub.api.base import Input, PageQuery, View, operation, optional, page, page_of, text
from hub.models import Orphan, Role, Scope, User
from hub.origins import link_for


class UserSerializer(serializers.Serializer):
    username = serializers.CharField()
    is_admin = serializers.BooleanField()
    is_service = serializers.BooleanField()
    roles = serializers.SerializerMethodField(help_text="By team, for the teams that the caller is in.")

    def get_roles(self, user: User) -> dict[str, str]:
        return {membership.team.name: membership.role for membership in user.memberships.all()}


class DependentSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(Orphan.Kind.choices)
    name = serializers.CharField()
    effect = serializers.CharField(help_text="What happens to it unless it is handed over.")
    movable = serializers.BooleanField(help_text="Whether you can hand it over.")
    handed_over = serializers.BooleanField()
    orphaned = serializers.BooleanField(help_text="Whether it is left for someone to take over or dismiss.")


class HandoverSerializer(serializers.Serializer):
    dependents = DependentSerializer(many=True, help_text="What depended on the rights that the user loses.")
    warnings = serializers.ListField(child=serializers.CharField())


class ChangedUserSerializer(UserSerializer, HandoverSerializer):
    pass


class InvitationSerializer(serializers.Serializer):
    user = UserSerializer()
    invitation_url = serializers.CharField(allow_null=True, help_text="A one-time link. Null if the user needs none.")


class RoleSerializer(InvitationSerializer, HandoverSerializer):
    pass


class HandoverInput(Input):
    hand_to = optional(help_text="Who takes over what depends on the rights that the user loses.")
    dry_run = serializers.BooleanField(default=False, help_text="Report what would happen, and change nothing.")


class RemovalInput(HandoverInput):
    team = text(required=False, help_text="Remove them only from this team.")
    keep_out = serializers.BooleanField(
        default=False, help_text="Keep single sign-on from adding them to `team` again."
    )


class UserInput(HandoverInput):
    username = text()
    team = text()
    role = serializers.ChoiceField(Role.choices, default=Role.MEMBER)
    service = serializers.BooleanField(default=False, help_text="An account for a program, which has only tokens.")


class UserChangeInput(HandoverInput):
    is_admin = serializers.BooleanField()


class PeopleView(View):
    def people(self) -> QuerySet[User]:
        return User.objects.with_roles_for(self.actor)

    def invitation(self, user: User, secret: str | None) -> dict[str, Any]:
        return {"user": self.people().get(id=user.id), "invitation_url": secret and link_for(self.request, secret)}


class Me(PeopleView):
    @operation("get_me", reply=UserSerializer)
    def get(self) -> User:
        """Get the user that this token belongs to."""
        return self.people().get(id=self.actor.id)


class Users(PeopleView):
    @operation("list_users", query=PageQuery, reply=page_of(UserSerializer))
    def get(self, **paging: int) -> Any:
        """List the users that you may see."""
        return page(self.people(), **paging)

    @operation("add_user", body=UserInput, reply=RoleSerializer, status=201, scope=Scope.ADMIN)
    def post(self, dry_run: bool, hand_to: str = "", **fields: Any) -> Any:
        """Add a user to a team, or change their role in it. A person with no way to sign in gets an invitation link.

        `hand_to` and `dry_run` are for a change of role.
        """
        handover = Handover(hand_to, dry_run)
        return self.invitation(*people.add_user(self.actor, handover=handover, **fields)) | _report(handover)


class OneUser(PeopleView):
    @operation("change_user", body=UserChangeInput, reply=ChangedUserSerializer, scope=Scope.ADMIN)
    def patch(self, username: str, is_admin: bool, dry_run: bool, hand_to: str = "") -> User:
        """Make a user an administrator, or take that away."""
        handover = Handover(hand_to, dry_run)
        user = self.people().get(id=people.set_admin(self.actor, username, is_admin, handover=handover).id)
        vars(user).update(_report(handover))  # The reply is the user, with the report's fields beside its own.
        return user

    @operation("remove_user", status=204, scope=Scope.ADMIN)
    def delete(self, username: str) -> None:
        """Remove a user, and hand nothing over. Their sessions, tokens, roles and pins end at once."""
        people.remove_user(self.actor, username)


class Removal(View):
    @operation("remove_with_handover", body=RemovalInput, reply=HandoverSerializer, scope=Scope.ADMIN)
    def post(self, username: str, dry_run: bool, keep_out: bool, team: str = "", hand_to: str = "") -> Any:
        """Remove a user from the hub or from one team, and report or hand over what depends on them."""
        handover = Handover(hand_to, dry_run)
        if team:
            people.remove_member(self.actor, username, team, keep_out=keep_out, handover=handover)
        else:
            people.remove_user(self.actor, username, handover=handover)
        return _report(handover)


class Invitation(PeopleView):
    @operation("invite_user", reply=InvitationSerializer, status=201, scope=Scope.ADMIN)
    def post(self, username: str) -> Any:
        """Create a one-time link that signs a user in and lets them choose a new password."""
        return self.invitation(*people.invite(self.actor, username))


class Member(View):
    @operation("remove_member", status=204, scope=Scope.ADMIN)
    def delete(self, name: str, username: str) -> None:
        """Remove a user from a team, and hand nothing over."""
        people.remove_member(self.actor, username, name)


def _report(handover: Handover) -> dict[str, Any]:
    return {"dependents": handover.affected, "warnings": handover.warnings}
