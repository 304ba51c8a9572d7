"""Making a version from the browser, by import or by upload."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django import forms
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse

from caching.errors import WarmsetError
from caching.imports.inputs import MAX_INPUTS
from hub import traffic
from hub.actions.catalog import datasets, imports, pushes, uploads
from hub.models import Dataset, Job, Role, Team, User
from hub.reads import references, upload_plans
from hub.web import base, defaults, fields
from hub.web.base import Request, action, signed_in
from hub.web.dialogs import ask

_PLAN_BYTES = 16 * 2**20


@action
def start_import(request: Request) -> HttpResponse:
    def do(team: str, name: str, tag: str, include: str, exclude: str, **options: Any) -> Job:
        globs: dict[str, Any] = {"include": fields.filled_lines(include), "exclude": fields.filled_lines(exclude)}
        parts = _import_inputs(options.pop("folder"), options.pop("url"), options.pop("others"))
        given = {option: value for option, value in options.items() if value}
        return imports.start_import(
            request.user, f"{team}/{name}", tags=[tag] if tag else [], parts=parts, **globs, **given
        )

    team = defaults.importing_team(request.user)
    sources = list(defaults.importable_sources(request.user).values_list("url", flat=True))
    example = team.sources.values_list("url", flat=True).first() if team else next(iter(sources), None)
    hint = (
        f"A prefix, folder or file under a source, such as {example}"
        if example
        else "Your teams have no source yet. An administrator adds and grants one."
    )
    form = {
        "url": fields.text("Address", hint, suggest=sources, limit=4096),
        **_new_version(request.user),
        "team": fields.own_team(request.user, initial=team and team.name),
        "extract": fields.flag("Extract zip and tar files", "The version then holds the files that are inside them."),
        "include": fields.lines("Only these", "One glob a line, by .gitignore rules.", max_length=10_000),
        "exclude": fields.lines("Leave out", max_length=10_000),
        "folder": fields.optional("Into the folder", "Needed when there are further addresses.", limit=1024),
        "others": fields.lines("Further addresses", "One a line, as FOLDER=ADDRESS.", max_length=100_000),
        "links": fields.lines(
            "Files on a web server",
            "It cannot be listed, so name one a line, with an optional SHA-256.",
            most=100_000,
            max_length=10**6,
        ),
        "links_url": fields.optional("Or the URL of such a list", limit=4096),
        "link_column": fields.optional("The list's column of addresses", "A heading or a number. Usually not needed."),
        "name_column": fields.optional("The list's column of file names", "Otherwise the addresses give the names."),
        "follow": fields.duration("Follow it", "How often to look for changes, such as 1h or 1d.", required=False),
        "copy": fields.flag("Copy the files into the hub's store", "Then the source may change or go."),
        "skip_invalid": fields.flag("Skip what cannot be a file"),
    }
    for name, value in _earlier_import(request).items():
        form[name].initial = value
    more = ["tag", "include", "exclude", "folder", "others", "links", "links_url", "link_column", "name_column"]
    more += ["follow", "copy", "skip_invalid"]
    lead = "The data stays where it is. warmset lists it, and records it as a version."
    return ask(request, "Import from a source", do, form, button="Import", back="/datasets/", lead=lead, more=more)


@action
def upload(request: Request) -> HttpResponse:
    """Show the upload form. A POST opens a push, and the page's script then sends the files and commits it."""
    keep = fields.flag(
        "Keep the files of the latest version", "Otherwise the new version holds only these.", initial=True
    )
    shape = type("Form", (forms.Form,), {**_new_version(request.user), "on_latest": keep})
    if request.method != "POST":
        return render(request, "datasets/upload.html", {"form": shape(initial=request.GET.dict(), label_suffix="")})
    if not (form := shape(request.POST)).is_valid():
        raise fields.refusal_of(form)
    asked, tags = form.cleaned_data, list(filter(None, [form.cleaned_data["tag"]]))
    dataset = f"{asked['team']}/{asked['name']}"
    latest = (
        datasets.latest_version(*datasets.writable_team(request.user, dataset, tags)) if asked["on_latest"] else None
    )
    options: dict[str, Any] = {"tags": tags, "message": asked["message"]}
    # The browser names the push that an upload of the same files left unfinished.
    unfinished = request.user.pushes.filter(id=base.number(request, "resume"), job=None, output=None)
    push = unfinished.filter(team__name=asked["team"], dataset_name=asked["name"]).first()
    if resumed := bool(push):
        unfinished.update(base=latest, **options)
    push = push or pushes.open_push(request.user, dataset, base=latest.ref if latest else None, **options)
    return JsonResponse({"url": reverse("upload-commit", args=[push.id]), "id": push.id, "resumed": resumed})


@traffic.TrafficClass(traffic.Kind.BULK, max_body_bytes=_PLAN_BYTES)
@signed_in("POST")
def upload_plan(request: Request) -> HttpResponse:
    """Tell what an upload would change. The body is the list of its files, as a page of the upload begins."""
    files = uploads.parse_file_list(request.read(_PLAN_BYTES))
    try:
        latest = references.resolve(request.user, request.GET.get("dataset", "").partition("@")[0])
    except WarmsetError:  # It is new, or its name is yet to be typed.
        latest = None
    return JsonResponse(upload_plans.plan(latest, files))


@traffic.upload(uploads.MAX_BYTES + uploads.LIST_BYTES)
@signed_in("PUT")
def upload_page(request: Request, id: int, number: int) -> HttpResponse:
    push = pushes.find_push(request.user, id)
    with _seekable_body(request) as body:
        uploads.add_upload(push, number, body)
    return JsonResponse({})


@signed_in("POST")
def upload_commit(request: Request, id: int) -> HttpResponse:
    job = pushes.commit_push(request.user, id, base.number(request, "pages"), check_names=True)
    return JsonResponse({"url": f"{job.get_absolute_url()}?follow"})


@contextmanager
def _seekable_body(request: Request) -> Iterator[IO[bytes]]:
    """Yield the request's body as a seekable file.

    warmset's own web server has already written it to a file. That file is reused, because a copy could take gigabytes.
    """
    if (received := request.META["wsgi.input"]).seekable():
        yield received
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(request, copy)
        copy.seek(0)
        yield copy


def _earlier_import(request: Request) -> dict[str, Any]:
    """Return the fields as an earlier import had them, so that the next version is made in the same way.

    That is the import of the version in `?again=`, or else the last one of the dataset in `?team=` and `?name=`.
    """
    asked = base.filters(request, "team", "name", "again")
    if asked["again"]:
        version = references.resolve(request.user, asked["again"])
        request.user.require_role(version.dataset.team, Role.MEMBER, "import a version")
        found = _last_import(version.dataset, version.number) or _last_import(version.dataset)
        return found | {"team": version.dataset.team.name, "name": version.dataset.name}
    named = Dataset.objects.filter(team__in=Team.objects.with_role(request.user, Role.MEMBER))
    dataset = named.filter(team__name__iexact=asked["team"]).called(asked["name"]).first() if asked["name"] else None
    return _last_import(dataset) if dataset else {}


def _last_import(dataset: Dataset, number: int | None = None) -> dict[str, Any]:
    """Return the fields of the dataset's last import, or of the one that made the version with this number."""
    subjects = [f"{dataset.team.name}/{name}" for name in (dataset.name, *fields.names(dataset.former_names.all()))]
    done = Job.objects.filter(state=Job.State.DONE, team=dataset.team, subject__in=subjects)
    origins = dataset.versions.filter(origin__regex=r"^(/|\w+://)\S*$")
    if number:
        done = done.filter(kind__in=["import", "follow"], result__ref__endswith=f"@v{number}")
        origins = origins.filter(number=number)
    else:
        done = done.filter(kind="import")
    if (job := done.order_by("-id").first()) and (last := job.args.get("request")):
        first, *others = last["parts"]
        found = {"url": first["url"], "folder": first.get("folder", "")}
        found["others"] = "\n".join(f"{each['folder']}={each['url']}" for each in others)
        found |= {name: "\n".join(last[name]) for name in ("include", "exclude")}
        return found | {
            name: last.get(name)
            for name in ("extract", "copy", "skip_invalid", "links_url", "link_column", "name_column")
        }
    url = origins.values_list("origin", flat=True).first()  # The job has expired.
    return {"url": url} if url else {}


def _import_inputs(folder: str, url: str, others: str) -> list[dict[str, str]]:
    parts = [{"folder": folder, "url": url}]
    for number, line in enumerate(fields.filled_lines(others), 1):
        folder, equals, url = line.partition("=")
        if not equals or ":" in folder or len(parts) == MAX_INPUTS:
            detail = (
                f"Further address {number} cannot be used. Give up to {MAX_INPUTS - 1}, like labels=gs://other/labels."
            )
            raise WarmsetError("invalid_parts", detail)
        parts.append({"folder": folder.strip(), "url": url.strip()})
    return parts


def _new_version(user: User) -> dict[str, forms.Field]:
    return {
        "team": fields.own_team(user),
        "name": fields.text("Dataset", "A new name creates it. One that exists gets a new version."),
        "message": fields.optional("What is new", limit=10_000),
        "tag": fields.optional("Tag"),
    }
