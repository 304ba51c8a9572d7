"""Pages and dialogs for experiments."""

from collections.abc import Container
from itertools import chain, count
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from hub import names
from hub.actions.runs import experiments
from hub.errors import Conflict
from hub.models import Dataset, Experiment, FormerName, Role, Run, Team, User
from hub.reads.experiments import readiness
from hub.reads.history import newest
from hub.reads.placements import best_clusters
from hub.reads.runs import with_job_links
from hub.web import fields
from hub.web.base import Request, action, filters, page, paged
from hub.web.dialogs import Done, ask

_REF_HINT = "team/name for the latest, or with @v3 or @TAG. Each run resolves a tag anew."
_WARMS = "Its data starts warming on the cluster at once."


@page
def experiment_list(request: Request) -> HttpResponse:
    user, chosen = request.user, filters(request, "q", "team", "archived")
    found = Experiment.objects.visible_to(user).filter(
        name__icontains=chosen["q"].rpartition("/")[2], archived_at__isnull=not chosen["archived"]
    )
    rows = paged(
        request, (found.filter(team__name__iexact=chosen["team"]) if chosen["team"] else found).detailed_for(user)
    )
    states = readiness(user, rows.rows)
    context = {"page": rows, "rows": states, "in_progress": any(each.in_progress for each in states), "chosen": chosen}
    runs = with_job_links(user, newest(Run.objects.visible_to(user).listed(), 0, 5))
    return render(request, "experiments/list.html", context | {"teams": Team.objects.visible_to(user), "runs": runs})


@page
def experiment(request: Request, team: str, name: str) -> HttpResponse:
    found = _find(request.user, team, name)
    if found.name.lower() != name.lower():
        return HttpResponseRedirect(found.get_absolute_url())
    runs = with_job_links(request.user, Run.objects.visible_to(request.user).filter(experiment=found).listed()[:10])
    context = {"experiment": found, "readiness": readiness(request.user, [found])[0], "runs": runs}
    context["editable"] = not found.archived_at and request.user.has_role(found.team, Role.MEMBER)
    return render(request, "experiments/experiment.html", context)


@action
def create(request: Request) -> HttpResponse:
    def do(team: str, name: str, alias: str, ref: str, cluster: str) -> Done:
        return _go_to_experiment(experiments.create(request.user, f"{team}/{name}", {alias: ref}, cluster), "Created")

    team = fields.own_team(request.user, initial=request.GET.get("ref", "").partition("/")[0])
    form = {"team": team, "name": fields.text("Name"), **_binding_fields(request.user, ())}
    form["cluster"] = _cluster_field(request, None)
    return ask(request, "New experiment", do, form, button="Create and bind", back="/experiments/", lead=_WARMS)


@action
def bind(request: Request, team: str, name: str) -> HttpResponse:
    found = _editable(request.user, team, name)
    bound = {names.variable_of(binding.alias): binding for binding in found.bindings.all()}
    taken = bound.get(names.variable_of(request.POST.get("alias", request.GET.get("alias", "")).strip()))

    def do(alias: str, ref: str, cluster: str, **confirmed: bool) -> Done:
        if taken and not any(confirmed.values()):
            raise Conflict("not_confirmed", f"{taken.alias} is bound already. Replace it, or choose another alias.")
        return _go_to_experiment(
            experiments.bind(request.user, found.full_name, {alias: ref}, cluster), f"Bound {alias} in"
        )

    form = _binding_fields(request.user, bound)
    if taken:  # The field is named for the binding, so that an answer about one never replaces another.
        was = f"It is bound to {taken.ref}." if not taken.problem else taken.problem
        form[f"replace_{taken.id}"] = fields.flag(f"Replace {taken.alias}", was)
    form["cluster"] = _cluster_field(request, found)
    title = f"Bind a version to {found.full_name}"
    return ask(request, title, do, form, button="Bind", back=found.get_absolute_url(), lead=_WARMS)


@action
def rename(request: Request, team: str, name: str) -> HttpResponse:
    found = _editable(request.user, team, name, "rename")

    def do(new_name: str, free_old_names: bool) -> Done:
        renamed = experiments.rename(request.user, found.full_name, new_name, free_old_names=free_old_names)
        return _go_to_experiment(renamed, "It is now called")

    hint = "A job that still uses an old name then gets a new, empty experiment."
    form = {
        "new_name": fields.text("Name", initial=found.name),
        "free_old_names": fields.flag("Free its old names for other experiments", hint),
    }
    lead = "It keeps its runs. Links, scripts and queued jobs that use an old name still find it."
    back = found.get_absolute_url()
    return ask(request, f"Rename {found.full_name}", do, form, button="Rename", back=back, lead=lead)


@action
def archive(request: Request, team: str, name: str) -> HttpResponse:
    lead = (
        "It leaves the list, and new runs of it are refused. Runs that have started go on, and so do jobs that warmset "
        "has submitted to Slurm. Its history stays, and you can unarchive it."
    )
    return _ask_to_archive(request, _editable(request.user, team, name, "archive"), "Archive", lead)


@action
def unarchive(request: Request, team: str, name: str) -> HttpResponse:
    lead = "It returns to the list, and takes runs again."
    return _ask_to_archive(request, _editable(request.user, team, name, "archive"), "Unarchive", lead)


def _ask_to_archive(request: Request, found: Experiment, verb: str, lead: str) -> HttpResponse:
    def do() -> Done:
        changed = experiments.set_archived(request.user, found.full_name, archived=verb == "Archive")
        return _go_to_experiment(changed, f"{verb}d")

    return ask(request, f"{verb} {found.full_name}", do, button=verb, back=found.get_absolute_url(), lead=lead)


@action
def unbind(request: Request, team: str, name: str) -> HttpResponse:
    found, alias = _editable(request.user, team, name), filters(request, "alias")["alias"]
    return ask(
        request,
        f"Unbind {alias}",
        lambda: _go_to_experiment(experiments.unbind(request.user, found.full_name, alias), f"Unbound {alias} in"),
        button="Unbind",
        back=found.get_absolute_url(),
        lead="Later runs no longer get it. The version and its cached copies stay.",
        danger=True,
    )


@action
def clone(request: Request, team: str, name: str) -> HttpResponse:
    found = _find(request.user, team, name)

    def do(team: str, name: str, cluster: str, **refs: str) -> Done:
        data = {key.removeprefix("ref_"): ref for key, ref in refs.items()}
        return _go_to_experiment(
            experiments.clone(request.user, found.full_name, f"{team}/{name}", data, cluster), "Created"
        )

    form = {
        "team": fields.own_team(request.user, initial=found.team.name),
        "name": fields.text("Name", initial=_name_for_copy(found)),
        **{
            f"ref_{b.alias}": fields.text(f"Version for {b.alias}", b.problem, initial="" if b.problem else b.ref)
            for b in found.bindings.all()
        },
        "cluster": _cluster_field(request, found),
    }
    lead = f"Change a version or the cluster. {_WARMS}"
    return ask(request, f"Clone {found.full_name}", do, form, button="Clone", back=found.get_absolute_url(), lead=lead)


def _find(user: User, team: str, name: str) -> Experiment:
    return Experiment.objects.visible_to(user).detailed_for(user).named(f"{team}/{name}")


def _editable(user: User, team: str, name: str, verb: str = "bind") -> Experiment:
    found = _find(user, team, name)
    user.require_role(found.team, Role.MEMBER, f"{verb} an experiment")
    return found


def _name_for_copy(original: Experiment) -> str:
    """Return a name that no experiment of the team has, or had before a rename."""
    tables = (Experiment.objects.filter(team=original.team), FormerName.objects.filter(team=original.team))
    taken = {
        name.lower() for rows in tables for name in rows.filter(name__icontains="-copy").values_list("name", flat=True)
    }
    endings = chain(["-copy"], (f"-copy-{number}" for number in count(2)))
    offers = (original.name[: 64 - len(ending)] + ending for ending in endings)
    return next(name for name in offers if name.lower() not in taken)


def _binding_fields(user: User, variables: Container[str]) -> dict[str, forms.Field]:
    """Return the fields for a version and its alias. The alias that is offered sets none of these variables."""
    recent = Dataset.objects.visible_to(user).order_by("-id").values_list("team__name", "name")[:200]
    offers = chain(["train", "val", "test"], (f"data{number}" for number in count(4)))
    unused = next(alias for alias in offers if names.variable_of(alias) not in variables)
    return {
        "ref": fields.text("Version", _REF_HINT, suggest=sorted(map("/".join, recent))),
        "alias": fields.text("Alias", "A run finds the folder in WARMSET_DATA_<ALIAS>.", initial=unused),
    }


def _cluster_field(request: Request, experiment: Experiment | None) -> forms.Field:
    """Offer the experiment's own cluster if it has a cache, and otherwise the best one."""
    clusters: list[Any] = best_clusters(request.user, request.GET.get("ref", ""))
    labels = {each.name: each.name + " (no cache)" * (not each.has_cache) for each in clusters}
    own = (each.name for each in clusters if each.has_cache and experiment and each.id == experiment.cluster_id)
    return fields.choice("Cluster", labels, "For all of its aliases.", initial=next(chain(own, labels), None))


def _go_to_experiment(experiment: Experiment, news: str) -> Done:
    return Done(f"{news} {experiment.full_name}.", experiment.get_absolute_url())
