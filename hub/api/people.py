from typing import Any

from django.conf import settings
from django.urls import reverse
from rest_framework import serializers

from hub.actions import people
from hub.api.base import Input, PageQuery, View, operation, optional, page, page_of, text
from hub.models import Role, Team, Token, User


class TeamSerializer(serializers.Serializer):
    name = serializers.CharField()


class UserSerializer(serializers.Serializer):
    username = serializers.CharField()
    is_admin = serializers.BooleanField()
    roles = serializers.SerializerMethodField(help_text="By team.")

    def get_roles(self, user: User) -> dict[str, str]:
        return dict(user.memberships.values_list("team__name", "role"))


class InvitationSerializer(serializers.Serializer):
    user = UserSerializer()
    invitation_url = serializers.CharField(allow_null=True, help_text="Works once. Null if they have a password.")


class TokenSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    user = serializers.CharField(source="user.username")
    created_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True)


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown this once.")


class NameInput(Input):
    name = text()


class UserInput(Input):
    username = text()
    team = text()
    role = serializers.ChoiceField(Role.choices, default=Role.MEMBER)


class TokenInput(Input):
    name = optional(100)
    user = optional(help_text="For administrators. The default is the caller.")


class Me(View):
    @operation("get_me", reply=UserSerializer)
    def get(self) -> User:
        """Whose token this is."""
        return self.actor


class Teams(View):
    @operation("list_teams", query=PageQuery, reply=page_of(TeamSerializer))
    def get(self, **paging: int) -> Any:
        return page(Team.objects.visible_to(self.actor), **paging)

    @operation("add_team", body=NameInput, reply=TeamSerializer, status=201)
    def post(self, name: str) -> Team:
        return people.add_team(self.actor, name)


class Users(View):
    @operation("add_user", body=UserInput, reply=InvitationSerializer, status=201)
    def post(self, username: str, team: str, role: str) -> Any:
        """Put a person in a team, or change their role in it."""
        user, secret = people.add_user(self.actor, username, team, role)
        site = settings.WARMSET.public_url or self.request.build_absolute_uri("/").rstrip("/")
        return {"user": user, "invitation_url": secret and site + reverse("sign-in-link", args=[secret])}


class Tokens(View):
    @operation("list_tokens", query=PageQuery, reply=page_of(TokenSerializer))
    def get(self, **paging: int) -> Any:
        tokens = Token.objects.all() if self.actor.is_admin else self.actor.tokens.all()
        return page(tokens.select_related("user"), **paging)

    @operation("create_token", body=TokenInput, reply=NewTokenSerializer, status=201)
    def post(self, name: str = "", user: str = "") -> Any:
        token, secret = people.create_token(self.actor, name, user)
        return {**vars(token), "user": token.user, "token": secret}


class OneToken(View):
    @operation("revoke_token", status=204)
    def delete(self, id: int) -> None:
        people.revoke_token(self.actor, id)
