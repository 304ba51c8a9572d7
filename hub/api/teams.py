"""Routes for teams, and for the sources and clusters that they are granted."""

from typing import Any

from rest_framework import serializers

from hub.actions.access import teams
from hub.actions.access.lost_access import Effects
from hub.api.base import Input, NameInput, PageQuery, TextMap, View, operation, page, page_of, text
from hub.api.datasets import DependentsSerializer
from hub.api.jobs import InForceSerializer
from hub.api.sources import SourceSerializer
from hub.models import Scope, Source, Team


class GrantSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    nodes = serializers.ListField(child=serializers.CharField())


class TeamSerializer(serializers.Serializer):
    name = serializers.CharField()
    group = serializers.IntegerField(source="gid", allow_null=True, help_text="Its POSIX group.")
    sso_groups = serializers.DictField(child=serializers.CharField(), help_text="The role that each group gives.")
    clusters = GrantSerializer(source="grants", many=True)
    sources = serializers.SerializerMethodField()

    def get_sources(self, team: Team) -> list[str]:
        return [source.name for source in team.sources.all()]


class ChangedTeamSerializer(InForceSerializer):
    team = TeamSerializer()


class TeamChangeInput(Input):
    group = text(required=False, help_text="A POSIX group's number, or `none`.")
    sso_groups = TextMap(
        child=text(),
        required=False,
        max_length=teams.MAX_SSO_GROUPS,
        help_text="A role for each group, or `none` to drop one.",
    )


class RevokedSourceSerializer(SourceSerializer, DependentsSerializer):
    pass


class RevokedClusterSerializer(ChangedTeamSerializer, DependentsSerializer):
    pass


class SourceGrantInput(Input):
    team = text()


class ClusterGrantInput(SourceGrantInput):
    nodes = serializers.ListField(
        child=text(),
        required=False,
        max_length=1000,
        help_text="Addresses or networks, which replace the team's. Absent, they stay.",
    )


class Teams(View):
    @operation("list_teams", query=PageQuery, reply=page_of(TeamSerializer))
    def get(self, **paging: int) -> Any:
        """List the teams that you may see, with their grants."""
        return page(Team.objects.visible_to(self.actor).prefetch_related("grants__cluster", "sources"), **paging)

    @operation("add_team", body=NameInput, reply=TeamSerializer, status=201, scope=Scope.ADMIN)
    def post(self, name: str) -> Team:
        """Create a team."""
        return teams.add_team(self.actor, name)


class OneTeam(View):
    @operation("change_team", body=TeamChangeInput, reply=ChangedTeamSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, **fields: Any) -> Any:
        """Set a team's POSIX group, or the roles that its single sign-on groups give."""
        team, job = teams.change_team(self.actor, name, **fields)
        return {"team": team, "job": job}


class SourceGrants(View):
    @operation("grant_source", body=SourceGrantInput, reply=SourceSerializer, scope=Scope.ADMIN)
    def post(self, name: str, team: str) -> Source:
        """Let a team import from a source."""
        return teams.set_source_grant(self.actor, name, team, granted=True)


class SourceGrant(View):
    @operation("revoke_source", reply=RevokedSourceSerializer, scope=Scope.ADMIN)
    def delete(self, name: str, team: str) -> Source:
        """Stop a team from importing from a source. What it has already imported stays readable."""
        source = teams.set_source_grant(self.actor, name, team, granted=False, effects=(effects := Effects()))
        vars(source)["dependents"] = list(map(str, effects))
        return source


class ClusterGrants(View):
    @operation("grant_cluster", body=ClusterGrantInput, reply=ChangedTeamSerializer, scope=Scope.ADMIN)
    def post(self, name: str, team: str, nodes: list[str] | None = None) -> Any:
        """Let a team use a cluster. The listed nodes may then read the team's data from managed caches."""
        grant, job = teams.grant_cluster(self.actor, name, team, nodes)
        return {"team": grant.team, "job": job}


class ClusterGrant(View):
    @operation("revoke_cluster", reply=RevokedClusterSerializer, scope=Scope.ADMIN)
    def delete(self, name: str, team: str) -> Any:
        """Stop a team from using a cluster."""
        job = teams.revoke_cluster(self.actor, name, team, effects := Effects())
        return {"team": Team.objects.named(team), "job": job, "dependents": list(map(str, effects))}
