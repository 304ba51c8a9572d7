"""Asking before a change. It is a dialog over the page, or a page of its own if its address is opened."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from caching.errors import WarmsetError
from hub.errors import status_of
from hub.models import Job
from hub.web.base import Request, refused


@dataclass(frozen=True)
class Done:
    message: str
    to: str = ""  # Without it, the page under the dialog is loaded again.


@dataclass(frozen=True)
class Secret:
    """Shown once, and so never put in a session or an address."""

    lead: str
    value: str


Outcome = Done | Secret | Job


def ask(
    request: Request,
    title: str,
    do: Callable[..., Outcome],
    fields: Mapping[str, forms.Field] | None = None,
    *,
    button: str,
    back: str,
    template: str = "dialogs/ask.html",
    more: Sequence[str] = (),
    **context: Any,
) -> HttpResponse:
    """`do` gets the fields as keywords. A refusal keeps what was typed. The query can fill fields in.

    The fields named in `more` are folded away.
    """
    shape = type("Form", (forms.Form,), {**(fields or {})})
    posted = request.method == "POST"
    form = shape(request.POST if posted else None, initial=request.GET.dict(), label_suffix="")
    context |= {"title": title, "button": button, "back": back, "form": form, "more": more}
    context["frame"] = "dialogs/bare.html" if request.htmx else "dialogs/page.html"
    if not form.is_valid():
        return refused(request, template, context, 400) if posted else render(request, template, context)
    try:
        outcome = do(**form.cleaned_data)
    except WarmsetError as error:
        return refused(request, template, context | {"refusal": error}, status_of(error))
    if isinstance(outcome, Secret):
        return render(request, "dialogs/secret.html", context | {"secret": outcome})
    if isinstance(outcome, Done):
        return finish(request, outcome, back)
    if not request.htmx:
        return HttpResponseRedirect(f"{outcome.get_absolute_url()}?follow")
    return render(request, "dialogs/job.html", context | {"job": outcome})


def finish(request: Request, done: Done, back: str) -> HttpResponse:
    if done.message:
        messages.success(request, done.message)
    if not request.htmx:
        return HttpResponseRedirect(done.to or back)
    if done.to or request.headers.get("Warmset-Dialog") != "open":
        return HttpResponseClientRedirect(done.to or back)
    return HttpResponseClientRefresh()
