"""Dialogs that grant sources and clusters to teams."""

from django.http import HttpResponse

from hub.actions.access import teams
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

    def do() -> Done:
        teams.set_source_grant(request.user, source, team, granted=False)
        return Done(f"Team {team} may no longer import from {source}.")

    title, lead = f"Take source {source} from {team}", "What the team has imported stays readable."
    return ask(request, title, do, button="Revoke", back="/admin/sources/", lead=lead, danger=True)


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
    return ask(
        request,
        f"Take cluster {cluster} from {team}",
        lambda: teams.revoke_cluster(request.user, cluster, team) or Done(f"Team {team} may no longer use {cluster}."),
        button="Revoke",
        back="/admin/clusters/",
        lead="The team's nodes lose its cached data at once, so running jobs may fail. Its pins there are removed.",
        danger=True,
    )
