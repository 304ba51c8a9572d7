"""Dialogs that grant sources and clusters to teams."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse

from hub.actions.access import teams
from hub.actions.access.lost_access import Effects, preview
from hub.errors import NotFound
from hub.models import Cluster, Source, Team
from hub.web import defaults, fields
from hub.web.base import Request, admin_action, filters
from hub.web.dialogs import Done, Outcome, ask


@admin_action
def grant_source(request: Request) -> HttpResponse:
    def do(team: str, source: str) -> Done:
        teams.set_source_grant(request.user, source, team, granted=True)
        return Done(f"Team {team} may import from {source}.")

    if not (sources := fields.names(Source.objects.all())):
        raise NotFound("There is no source to grant yet. Add one first: warmset source add NAME URL")
    form = {"team": fields.choice("Team", fields.names(Team.objects.all())), "source": fields.choice("Source", sources)}
    lead = "The team's members can then import anything under the source's address."
    return ask(request, "Grant a source", do, form, button="Grant", back="/admin/sources/", lead=lead)


@admin_action
def revoke_source(request: Request) -> HttpResponse:
    team, source = filters(request, "team", "source").values()

    def do(effects: Effects | None = None) -> Done:
        teams.set_source_grant(request.user, source, team, granted=False, effects=effects)
        return Done(f"Team {team} may no longer import from {source}.")

    title, lead = f"Revoke source {source} from {team}", "What the team has imported stays readable."
    return _ask_to_revoke(request, title, do, lead=lead, back="/admin/sources/")


@admin_action
def grant_cluster(request: Request) -> HttpResponse:
    def do(team: str, cluster: str, nodes: str) -> Outcome:
        _, job = teams.grant_cluster(request.user, cluster, team, [nodes] if nodes else None)
        return job or Done(f"Team {team} may use cluster {cluster}.")

    hint = (
        "The addresses that may read the team's data from managed caches, as in 10.0.0.0/24; or none. Empty keeps them."
    )
    usable = next(iter(defaults.clusters_with_a_cache(request.user)), None)
    form = {
        "team": fields.choice("Team", fields.names(Team.objects.all())),
        "cluster": fields.choice("Cluster", fields.names(Cluster.objects.all()), initial=usable and usable.name),
        "nodes": fields.lines("Nodes", hint, rows=3),
    }
    return ask(request, "Grant a cluster", do, form, button="Grant", back="/admin/clusters/")


@admin_action
def revoke_cluster(request: Request) -> HttpResponse:
    team, cluster = filters(request, "team", "cluster").values()

    def do(effects: Effects | None = None) -> Outcome:
        job = teams.revoke_cluster(request.user, cluster, team, effects)
        return job or Done(f"Team {team} may no longer use {cluster}.")

    lead = "The team's nodes lose its cached data at once, so running jobs may fail."
    return _ask_to_revoke(request, f"Revoke cluster {cluster} from {team}", do, lead=lead, back="/admin/clusters/")


def _ask_to_revoke(request: Request, title: str, do: Callable[..., Outcome], *, lead: str, back: str) -> HttpResponse:
    options: dict[str, Any] = {"template": "dialogs/dependents.html", "dependents": preview(do), "danger": True}
    return ask(request, title, do, button="Revoke", back=back, lead=lead, **options)
