"""The administrator's page of sources, and its dialogs."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from caching.errors import WarmsetError
from caching.sources.addresses import FORMS, parse_address
from hub.actions.catalog import source_changes, source_keys, source_removal, sources
from hub.errors import Conflict
from hub.models import Cache, Job, Source
from hub.web import fields
from hub.web.base import Request, admin_action, admin_page, paged
from hub.web.dialogs import Done, Outcome, ask

_BACK = "/admin/sources/"
_CREDENTIALS = {
    "": "The keys below, if it needs any",
    "env": "Access keys",
    "ambient": "The workers' own role",
    "anonymous": "None: it is public",
}
_OTHER_KEYS = ("service_account", "account_key", "sas_token", "token")
_KEYS = ("access_key_id", "secret_access_key", "session_token", *_OTHER_KEYS)
_KEY_FIELDS = {
    "s3": "“Access key ID” and “Secret access key”",
    "gs": "“Google JSON key”",
    "az": "“Azure account key” or “Azure SAS token”",
    **dict.fromkeys(["hf", "web"], "“Hugging Face or bearer token”"),
}
_RARE = ["region", "session_token", *_OTHER_KEYS, "bandwidth", "requester_pays", "via"]
_TESTED = {"url", "endpoint", "region", "credentials", "via", *_KEYS}
_MOST_NEEDS = 20


@admin_page
def source_list(request: Request) -> HttpResponse:
    rows = paged(request, Source.objects.select_related("via").prefetch_related("teams"))
    return render(request, "admin/sources.html", {"page": rows})


@admin_action
def add(request: Request) -> HttpResponse:
    def do(name: str, url: str, **settings: Any) -> Job:
        with _naming_key_fields(url):
            source = sources.add_source(request.user, name, url, **_with_keys(settings))
        return sources.start_probe(request.user, source.name)

    return ask(
        request,
        "Add a source",
        do,
        _fields(Source()),
        button="Add and test",
        back=_BACK,
        more=_RARE,
        again=lambda job: f"{_BACK}{job.subject}/change/",
        after_failure="The source was added, though it failed its test. Correct it, or remove it.",
    )


@admin_action
def change(request: Request, name: str) -> HttpResponse:
    source = Source.objects.named(name)
    form = _fields(source) | {"untested": fields.flag("Save without testing", "For a source that is down just now.")}

    def do(untested: bool, **typed: Any) -> Outcome:
        edited = {field for field, value in typed.items() if value != (form[field].initial or type(value)())}
        changes = _with_keys(typed)
        changes["new_name"] = changes.pop("name")
        if "bandwidth" not in edited:  # It is shown rounded.
            del changes["bandwidth"]
        if source.sealed_keys and "credentials" not in edited:  # `env` with no keys would ask for them.
            del changes["credentials"]
        with _naming_key_fields(typed["url"]):
            if edited & _TESTED and not untested:
                return source_changes.start_change(request.user, source.name, **changes)
            saved = sources.change_source(request.user, source.name, **changes)
        return Done(" ".join(f"{text}." for text in [f"Changed source {saved.name}", *source_keys.warnings(saved)]))

    lead = "A worker tests new keys or a new place before they are saved."
    lead += " Leave the keys empty to keep them. Another endpoint needs them again." * bool(source.sealed_keys)
    more = [*_RARE, "untested", *([] if source.credentials else ["endpoint", "credentials", *_KEYS])]
    return ask(request, f"Change source {source.name}", do, form, button="Save", back=_BACK, lead=lead, more=more)


@admin_action
def remove(request: Request, name: str) -> HttpResponse:
    source = Source.objects.named(name)

    def do() -> Done:
        try:
            source_removal.remove_source(request.user, source.name)
        except Conflict:
            raise Conflict("in_use", f"Source {source.name} was not removed, because it is still needed.") from None
        return Done(f"Removed source {source.name}.")

    needs = list(islice(source_removal.needs_of(source), _MOST_NEEDS + 1))
    return ask(
        request,
        f"Remove source {source.name}",
        do,
        button="Remove",
        back=_BACK,
        template="admin/source_removal.html",
        lead="Its keys and grants go with it. The data that it points to is not touched.",
        danger=True,
        teams=fields.names(source.teams.all()),
        needs=needs[:_MOST_NEEDS],
        blocked=bool(needs),
        has_more=len(needs) > _MOST_NEEDS,
    )


@admin_action
def test(request: Request, name: str) -> HttpResponse:
    source = Source.objects.named(name)
    hint = f"A file, folder or repository under {source.url}. If empty, the source's own address."
    return ask(
        request,
        f"Test source {source.name}",
        lambda url: sources.start_probe(request.user, source.name, url=url),
        {"url": fields.optional("Address to try", hint, limit=4096)},
        button="Test",
        back=_BACK,
        lead="A worker lists it, and tries the kinds of read that a fill needs.",
    )


def _fields(source: Source) -> dict[str, forms.Field]:
    near = {"": "Any"} | {name: f"Those of cache {name}" for name in fields.names(Cache.objects.active())}
    return {
        "name": fields.text("Name", initial=source.name),
        "url": fields.text("Address", f"{FORMS}, or a folder that the workers see.", limit=4096, initial=source.url),
        "endpoint": fields.optional(
            "Endpoint",
            "For an Azure account, or a store of your own: https://HOST:PORT",
            limit=500,
            initial=source.endpoint,
        ),
        "credentials": fields.choice("Credentials", _CREDENTIALS, initial=source.credentials),
        "access_key_id": fields.optional("Access key ID", limit=500),
        "secret_access_key": fields.secret("Secret access key", required=False),
        "session_token": fields.secret("Session token", required=False),
        "service_account": fields.secret("Google JSON key", required=False),
        "account_key": fields.secret("Azure account key", required=False),
        "sas_token": fields.secret("Azure SAS token", required=False),
        "token": fields.secret("Hugging Face or bearer token", required=False),
        "region": fields.optional("Region", limit=64, initial=source.region),
        "bandwidth": fields.rate(
            "Bandwidth limit",
            "For all workers together, such as 200MB/s or 2Gbit/s.",
            required=False,
            initial=f"{source.bandwidth_limit / 1e6:.6f}".rstrip("0").rstrip(".") + "MB/s"
            if source.bandwidth_limit
            else "",
        ),
        "requester_pays": fields.flag(
            "The requester pays", "Accept the charges for reading this bucket.", initial=source.requester_pays
        ),
        "via": fields.choice("Workers that can list it", near, initial=source.via.name if source.via else ""),
    }


def _with_keys(typed: dict[str, Any]) -> dict[str, Any]:
    keys = {name: typed[name] for name in _KEYS if typed[name]}
    if keys and typed["credentials"] not in ("", Source.Credentials.ENV):
        raise WarmsetError("invalid_keys", "These credentials use no keys. Choose “Access keys”, or clear the keys.")
    return {name: value for name, value in typed.items() if name not in _KEYS} | {"keys": keys}


@contextmanager
def _naming_key_fields(url: str) -> Iterator[None]:
    """Reword the error for missing keys, which names the variables that the command reads."""
    try:
        yield
    except WarmsetError as error:
        if error.code != "keys_needed":
            raise
        cause = "Stored keys are not sent to another server" if error.facts else "This source needs keys"
        detail = f"{cause}. Fill in {_KEY_FIELDS[parse_address(url).kind]}, or choose other credentials."
        raise WarmsetError("keys_needed", detail) from None
