"""A dataset's Lineage tab."""

from django.http import HttpResponse

from hub.reads import lineage
from hub.web import graphs
from hub.web.base import Request, page
from hub.web.datasets import chosen_version, find, tab
from hub.web.versions import choices

_DEPTH = 4


@page
def of_version(request: Request, team: str, name: str) -> HttpResponse:
    user, dataset = request.user, find(request.user, team, name)
    version = chosen_version(request, dataset) or dataset.versions.filter(deleted_at=None).first()
    if not version:
        return tab(request, dataset, "lineage")
    found = lineage.around(user, version, _DEPTH)
    context = {"version": version, "choices": choices(dataset), "lineage": found, "graph": graphs.layout(found)}
    context |= {"runs": lineage.made_by(user, version), "hidden": lineage.hidden_parents(user, version)}
    return tab(request, dataset, "lineage", 200, origin=version.origin_for(user), **context)
