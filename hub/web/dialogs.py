"""Forms that confirm a change. Each is a dialog over the page, or a whole page if its URL is opened directly."""

import re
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
from hub.web.base import Request, render_error


@dataclass(frozen=True)
class Done:
    """A change has succeeded. `message` is shown on the next page."""

    message: str
    to: str = ""  # The next page. If empty, the page under the dialog is reloaded.


@dataclass(frozen=True)
class Secret:
    """A value that is shown only once. It is never put in a session or a URL."""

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
    again: Callable[[Job], str] | None = None,
    **context: Any,
) -> HttpResponse:
    """Show a form, or handle its submission by calling `do` with the fields as keyword arguments.

    After an error, the form keeps what was typed. Query parameters can prefill fields. The fields that `more` names are
    collapsed at first. If `do` returns a job that fails, a button leads back to the filled form, or to the same values
    in the form at the address that `again` returns.
    """
    shape = type("Form", (forms.Form,), {**(fields or {})})
    posted = request.method == "POST"
    form = shape(request.POST if posted else None, initial=request.GET.dict(), label_suffix="")
    context |= {"title": title, "button": button, "back": back, "form": form, "more": more}
    context["frame"] = "dialogs/bare.html" if request.htmx else "dialogs/page.html"
    if job_id := request.POST.get("shown_again"):
        form.errors.clear()  # Secrets are not sent back, and would be reported as missing.
        jobs = Job.objects.visible_to(request.user).filter(id=job_id if re.fullmatch(r"[0-9]{1,15}", job_id) else 0)
        return render(request, template, context | {"refusal": jobs.values_list("error", flat=True).first()})
    if not form.is_valid():
        return render_error(request, template, context, 400) if posted else render(request, template, context)
    try:
        outcome = do(**form.cleaned_data)
    except WarmsetError as error:
        return render_error(request, template, context | {"refusal": error}, status_of(error))
    if isinstance(outcome, Secret):
        return render(request, "dialogs/secret.html", context | {"secret": outcome})
    if isinstance(outcome, Done):
        return finish(request, outcome, back)
    if not request.htmx:
        return HttpResponseRedirect(f"{outcome.get_absolute_url()}?follow")
    context |= {"job": outcome, "again": again(outcome) if again else request.get_full_path()}
    return render(request, "dialogs/job.html", context)


def finish(request: Request, done: Done, back: str) -> HttpResponse:
    """Close the dialog, go to the next page, and show the message there."""
    if done.message:
        messages.success(request, done.message)
    if not request.htmx:
        return HttpResponseRedirect(done.to or back)
    if done.to or request.headers.get("Warmset-Dialog") != "open":
        return HttpResponseClientRedirect(done.to or back)
    return HttpResponseClientRefresh()
