"""Dialogs for a dataset's automation: following its source, rules that keep its tags warm, and packing."""

from django.http import HttpResponse

from hub.actions.caches import pack_sets, placements, rules
from hub.actions.catalog import follows
from hub.errors import Conflict
from hub.models import Role
from hub.web import defaults, fields
from hub.web.base import Request, action, filters
from hub.web.datasets import find
from hub.web.dialogs import Done, ask


@action
def unfollow(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.MEMBER, "stop following a source")

    def do() -> Done:
        follows.unfollow(request.user, dataset.full_name)
        return Done(f"{dataset.full_name} no longer follows its source.")

    lead, back = "Its versions stay.", dataset.get_absolute_url()
    return ask(request, "Stop following the source", do, button="Stop following", back=back, lead=lead)


@action
def add_rule(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    placements.version_to_cache(request.user, dataset.full_name, "keep a tag warm")
    if not (clusters := [cluster.name for cluster in defaults.clusters_with_a_cache(request.user, dataset.full_name)]):
        raise Conflict("no_cache", "Your teams have no cluster with a cache. Ask an administrator to grant one.")

    def do(tag: str, cluster: str) -> Done:
        (rule,) = rules.add(request.user, f"{dataset.full_name}@{tag}", [cluster])
        return Done(f"{rule.ref} is kept warm on {cluster}.")

    form = {
        "tag": fields.choice("Tag", ["latest", *fields.names(dataset.tags.all())]),
        "cluster": fields.choice("Cluster", clusters),
    }
    lead = "Whichever version has the tag is cached there, and pinned until the tag moves on."
    return ask(request, "Keep a tag warm", do, form, button="Keep warm", back=dataset.get_absolute_url(), lead=lead)


@action
def remove_rule(request: Request, team: str, name: str) -> HttpResponse:
    dataset, which = find(request.user, team, name), filters(request, "tag", "cluster")
    placements.version_to_cache(request.user, dataset.full_name, "remove a rule")
    ref = f"{dataset.full_name}@{which['tag']}"

    def do() -> Done:
        rules.remove(request.user, ref, [which["cluster"]])
        return Done(f"{ref} is no longer kept warm on {which['cluster']}.")

    lead, back = "What is cached stays until it goes stale.", dataset.get_absolute_url()
    return ask(request, f"Stop keeping {ref} warm", do, button="Remove rule", back=back, lead=lead)


@action
def packing(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.MEMBER, "change a dataset's packing")

    def do(packed: bool) -> Done:
        pack_sets.set_packing(request.user, dataset.full_name, packed)
        return Done(f"Packing is {'on' if packed else 'off'} for {dataset.full_name}.")

    hint = "A cached version gets its packs at its next warm or run. Turning this off removes none."
    form = {"packed": fields.flag("Keep small files as packs on every cache", hint, initial=dataset.packed)}
    lead = (
        "Streams, PyTorch datasets and local copies read packs with far fewer NFS requests. "
        "Files of up to 1 MiB then take their space on a cache twice."
    )
    return ask(request, "Change packing", do, form, button="Change packing", back=dataset.get_absolute_url(), lead=lead)
