"""The catalog, and a dataset's About and Usage tabs."""

from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from caching.errors import WarmsetError
from caching.manifests import folder_index
from hub import traffic
from hub.actions import deletion, undeletion
from hub.actions.catalog import cards, datasets
from hub.errors import Deleted, NotFound, status_of
from hub.models import Cache, Card, Cluster, Dataset, Follow, Orphan, Placement, Role, Rule, Run, Team, User, Version
from hub.reads import cards as card_reads
from hub.reads import datasets as reads
from hub.reads import dependents, lineage, placements, references
from hub.reads.runs import with_job_links
from hub.web import charts, fields, graphs, reports
from hub.web.base import Request, action, filters, number, page, paged, render_error
from hub.web.dialogs import Done, ask, finish

_SORTS = {"updated": "Recently updated", "name": "Name", "size": "Largest", "files": "Most files"}


def find(user: User, team: str, name: str) -> Dataset:
    dataset = Dataset.objects.readable_by(user).named(f"{team}/{name}")
    if dataset.deleted_at:
        raise _deleted(user, dataset, dataset.full_name, dataset.versions.order_by("-deleted_at").first())
    return dataset


def find_version(user: User, team: str, name: str, number: int) -> Version:
    try:
        return references.resolve(user, f"{team}/{name}@v{number}")
    except NotFound:
        dataset = Dataset.objects.readable_by(user).named(f"{team}/{name}")
        if number < 2**31 and (version := dataset.versions.filter(number=number).first()):
            raise _deleted(user, dataset, version.ref, version) from None
        raise


def chosen_version(request: Request, dataset: Dataset) -> Version | None:
    """Return the version that `?version=` names, which the tabs pass on to each other."""
    asked = number(request, "version")
    return find_version(request.user, dataset.team.name, dataset.name, asked) if asked else None


def _deleted(user: User, dataset: Dataset, ref: str, version: Version | None) -> Deleted:
    detail = f"{ref} was deleted" + (f" on {version.deleted_at:%Y-%m-%d}." if version and version.deleted_at else ".")
    if until := version and undeletion.recoverable_until(version):
        detail += f" Until {until:%Y-%m-%d %H:%M} UTC, an owner of its team can bring it back"
        detail += f": warmset undelete {ref}." if user.has_role(dataset.team, Role.OWNER) else "."
    return Deleted(detail + f" See the others: warmset versions {dataset.full_name}" * (not dataset.deleted_at))


def tab(request: Request, dataset: Dataset, name: str, status: int = 200, **context: Any) -> HttpResponse:
    """Render one tab under the dataset's heading."""
    live = dataset.versions.filter(deleted_at=None)
    context |= {"dataset": dataset, "tab": name.partition("_")[0], "latest": live.select_related("created_by").first()}
    context["subject"] = subject = (
        context.get("version") or live.filter(number=number(request, "version")).first() or context["latest"]
    )
    context["keep_version"] = f"?version={subject.number}" if subject != context["latest"] else ""
    context["title"] = Card.objects.filter(dataset=dataset).values_list("title", flat=True).first()
    context["may_cache"], context["is_shared"] = dataset.allows_caching_by(request.user), dataset.shared_with.exists()
    return render(request, f"datasets/{name}.html", context, status=status)


@page
def catalog(request: Request) -> HttpResponse:
    user, chosen = request.user, filters(request, "q", "team", "tag", "cluster", "sort")
    chosen["sort"] = chosen["sort"] if chosen["sort"] in _SORTS else "updated"
    rows = paged(request, lambda moment: reads.search(user, moment, **chosen))
    ids = [dataset.id for dataset in rows]
    ready = Placement.objects.visible_to(user).whole().filter(version__dataset__in=ids, state=Placement.State.READY)
    columns, up = ("version__dataset", "cache__mounts__cluster__name"), Cache.objects.up()
    cached: dict[int, dict[str, bool]] = defaultdict(dict)  # Whether a cluster has a copy on a cache that is up.
    for copies, is_up in ((ready, False), (ready.filter(cache__in=up), True)):
        for dataset_id, cluster in copies.values_list(*columns).order_by().distinct():
            cached[dataset_id][cluster] = is_up
    about = {card.pk: card for card in Card.objects.filter(dataset__in=ids).defer("text", "folded")}
    context = {
        "page": rows,
        "rows": [(dataset, about.get(dataset.id), sorted(cached[dataset.id].items())) for dataset in rows],
        "chosen": chosen,
        "sorts": _SORTS,
        "teams": Team.objects.filter(id__in=Dataset.objects.visible_to(user).values("team")),
        "clusters": Cluster.objects.visible_to(user),
        "filtered": any(chosen[name] for name in ("q", "team", "tag", "cluster")),
    }
    since = timezone.now() - timedelta(seconds=settings.WARMSET.store_grace_seconds)
    deleted = Dataset.objects.filter(team__in=Team.objects.with_role(user, Role.OWNER), deleted_at__gt=since)
    with_versions = deleted.filter(last_number__gt=0).matching(chosen["q"])
    context["deleted"] = with_versions.select_related("team").order_by("-deleted_at")[:10]
    return render(request, "datasets/catalog.html", context)


@traffic.bulk
@page
def about(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    versions = list(dataset.versions.filter(deleted_at=None).prefetch_related("tags")[:5])
    there = placements.with_lease_counts(
        placements.seen_by(request.user).filter(version__dataset=dataset).order_by("-version__number", "cache")[:4]
    )
    context: dict[str, Any] = {
        "versions": versions,
        "placements": there,
        "in_progress": any(p.is_changing for p in there),
    }
    context["version"] = version = chosen_version(request, dataset) or next(iter(versions), None)
    if (card := Card.objects.filter(dataset=dataset).first()) and card.text.strip():
        context |= {"card": card_reads.html_of(card.text, version), "matter": card_reads.front_matter(card.text)}
    elif version:
        context["readme"] = card_reads.readme_in(version)
    if version:
        types = folder_index.largest(kinds := reads.types(version), 6)
        names = {"": "no ending", folder_index.OTHER_TYPES: "other"}
        bar = charts.stacked((f"c{n}", names.get(kind.name, kind.name), kind.bytes) for n, kind in enumerate(types))
        context |= {"bar": bar, "types": list(zip(bar, types, strict=True))}
        context["small_files"] = reads.files_worth_packing(kinds)
        context["cluster"] = next(iter(placements.best_clusters(request.user, version.ref)), None)
        follows = Follow.objects.visible_to(request.user).filter(dataset=dataset)
        rules = Rule.objects.visible_to(request.user).filter(dataset=dataset).select_related("cluster")
        orphan_ids = Orphan.objects.values("id")
        context["follow"] = follows.annotate(orphan=Subquery(orphan_ids.filter(follow=OuterRef("id")))).first()
        context["rules"] = rules.annotate(orphan=Subquery(orphan_ids.filter(rule=OuterRef("id"))))
        if (relatives := lineage.around(request.user, version, 1)).edges:
            context |= {"lineage": relatives, "graph": graphs.layout(relatives)}
    return tab(request, dataset, "about", **context)


@traffic.bulk
@page
def readme(request: Request, team: str, name: str, number: int) -> HttpResponse:
    """Render the version's README.md, for a dataset with no card. It comes from the source, so it is loaded last."""
    version = find_version(request.user, team, name, number)
    text = card_reads.text_of(file) if (file := card_reads.readme_in(version)) else ""
    context: dict[str, Any] = {"card": card_reads.html_of(text, version)}
    with suppress(WarmsetError):  # Nobody has checked a file's front matter.
        context["matter"] = card_reads.front_matter(text)
    return render(request, "datasets/card.html", context)


@page
def usage(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    recent = dataset.run_inputs.order_by("-id").values("run")[: reads.RECENT_USES]
    runs = with_job_links(request.user, Run.objects.visible_to(request.user).filter(id__in=recent).listed()[:10])
    users, figures = reads.users(dataset, request.user)[:50], reports.of_dataset(request, dataset)
    return tab(request, dataset, "usage", users=users, runs=runs, most=reads.RECENT_USES, **figures)


@action
def create(request: Request) -> HttpResponse:
    def do(team: str, name: str) -> Done:
        dataset = datasets.create_dataset(request.user, f"{team}/{name}")
        return Done(f"Created {dataset.full_name}.", dataset.get_absolute_url())

    form = {
        "team": fields.own_team(request.user),
        "name": fields.text("Name", "Letters, digits, dots, dashes and underscores."),
    }
    lead = "It is private to its team until you share it."
    return ask(request, "New dataset", do, form, button="Create", back="/datasets/", lead=lead)


@traffic.TrafficClass(traffic.Kind.BULK, when=lambda request: request.method != "POST")
@action
def edit_card(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.MEMBER, "edit a card")
    if request.method != "POST":
        card = Card.objects.filter(dataset=dataset).first()
        text = card.text if card else card_reads.readme_of(dataset) or _blank_card(dataset)
        return tab(request, dataset, "about_edit", text=text, revision=card.revision if card else 0)
    text, typed = request.POST.get("text", ""), request.POST.get("revision", "")
    revision = int(typed) if typed.isascii() and typed.isdigit() and len(typed) < 10 else 0
    try:
        if "preview" in request.POST:
            return render(request, "datasets/card.html", _previewed(text, dataset))
        cards.set_card(request.user, dataset.full_name, text, revision)
    except WarmsetError as error:
        if "preview" in request.POST:
            raise
        revision = error.facts.get("revision", revision)  # After the warning, saving again overwrites.
        if request.htmx:
            context = {"dataset": dataset, "revision": revision, "refusal": error}
            return render_error(request, "datasets/card_problem.html", context, status_of(error))
        return tab(request, dataset, "about_edit", status_of(error), text=text, revision=revision, refusal=error)
    return finish(request, Done("The card is saved."), dataset.get_absolute_url())


@action
def delete(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.OWNER, "delete a dataset")

    def do(confirm: str) -> Done:
        if confirm != dataset.full_name:
            raise WarmsetError("not_confirmed", f"Nothing was deleted. To go on, type {dataset.full_name}.")
        deletion.delete_dataset(request.user, dataset.full_name)
        return Done(f"Deleted {dataset.full_name}.", "/datasets/")

    form = {"confirm": fields.text(f"Type {dataset.full_name} to confirm")}
    lead = f"All its versions, uploaded files and cached copies go. Its sources are not touched. {undeletion.promise()}"
    title, back = f"Delete {dataset.full_name}", dataset.get_absolute_url()
    options: dict[str, Any] = {"template": "dialogs/dependents.html", "lead": lead, "danger": True}
    options["dependents"] = found = dependents.of_deletion(request.user, dataset)
    options["blocked"] = any(each.blocks for each in found)
    return ask(request, title, do, form, button="Delete dataset", back=back, **options)


def _previewed(typed: str, dataset: Dataset) -> dict[str, Any]:
    text = card_reads.cleaned(typed)
    latest = dataset.versions.filter(deleted_at=None).first()
    return {"card": card_reads.html_of(text, latest), "matter": card_reads.front_matter(text)}


def _blank_card(dataset: Dataset) -> str:
    return f"---\npretty_name:\nlicense:\ntags: []\n---\n\n# {dataset.name}\n\n"
