"""Pages for runs."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render

from caching.errors import WarmsetError
from hub import downloads, traffic
from hub.actions.runs import ending
from hub.errors import status_of
from hub.models import Run
from hub.models.runs import WAITING
from hub.reads import runs as reads
from hub.reads.read_advice import advice_for
from hub.web.base import Request, action, filters, page, paged
from hub.web.dialogs import Done, ask


@traffic.csv_export
@page
def run_list(request: Request) -> HttpResponseBase:
    user, chosen = request.user, filters(request, "experiment", "dataset", "user", "state", "leasing", "cache")
    context: dict[str, Any] = {"chosen": chosen, "states": [WAITING, *Run.State.values]}
    try:
        runs = Run.objects.visible_to(user).matching(user, **chosen).listed()
    except WarmsetError as error:
        return render(request, "runs/list.html", context | {"refusal": error}, status=status_of(error))
    if "csv" in request.GET:
        headings = reads.HEADINGS + reads.HEADINGS_OF_INPUTS + reads.HEADINGS_OF_STATE
        return downloads.table("runs.csv", headings, reads.exported(runs))
    if chosen["leasing"]:  # Only what a placement's count of leases tells already.
        leasing = Run.objects.matching(user, leasing=chosen["leasing"], cache=chosen["cache"])
        context["hidden"] = leasing.exclude(id__in=Run.objects.visible_to(user)).count()
    rows = paged(request, runs, history=True)
    return render(request, "runs/list.html", context | {"page": rows, "runs": reads.with_job_links(user, rows)})


@page
def run(request: Request, id: int) -> HttpResponse:
    (found,) = reads.with_job_links(request.user, [Run.objects.visible_to(request.user).listed().numbered(id)])
    context: dict[str, Any] = {"run": found, "nodes": found.nodes.current()[:100]}
    context["replaced"] = found.nodes.filter(replaced=True)[:100]
    context["outputs"] = found.outputs.select_related("team", "job", "version__dataset__team")
    context["advice"] = advice_for(found)
    context["may_end"] = found.is_open and ending.may_end(request.user, found)
    return render(request, "runs/run.html", context | {"params": sorted(found.params.items())})


@action
def end(request: Request, id: int) -> HttpResponse:
    found = Run.objects.visible_to(request.user).numbered(id)
    ending.require_may_end(request.user, found)

    def do() -> Done:
        ending.end(request.user, id)
        return Done(f"Run {id} is ended, and its leases are released.")

    lead = (
        "Its leases are released, so its data may be evicted, and it publishes no output. A node that waits for data "
        "gives up. A command that has started is not stopped, and neither is a fill or a Slurm job."
    )
    return ask(request, f"End run {id}", do, button="End run", back=found.get_absolute_url(), lead=lead, danger=True)
