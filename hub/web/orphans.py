"""The list of orphans, and the dialogs that take one over or dismiss it."""

from django.http import HttpResponse
from django.shortcuts import render

from hub.actions.access import orphans
from hub.reads.orphans import concern, seen_by
from hub.web.base import Request, action, page, paged
from hub.web.dialogs import Done, ask

_TAKING_OVER = {
    "ownership": "You become an owner of the team.",
    "follow": "The imports resume at once, with your rights.",
    "rule": "The tag's version is cached and pinned again, with your rights.",
    "pin": "The version is pinned again in your name, with the same reason and end. If it was evicted, it is fetched.",
    "token": "You look after the token from now on. Its secret stays the same.",
    "s3_key": "You look after the key from now on. Its secret stays the same.",
}
_DISMISSING = {
    "follow": "The dataset stops following its source for good. Its versions stay.",
    "rule": "The rule is removed. What is cached stays until it goes stale.",
}


@page
def orphan_list(request: Request) -> HttpResponse:
    rows = paged(request, seen_by(request.user))
    return render(request, "orphans.html", {"page": rows, "concerns": [concern(orphan) for orphan in rows]})


@action
def take_over(request: Request, id: int) -> HttpResponse:
    orphan = orphans.find(request.user, id)

    def do() -> Done:
        orphans.take_over(request.user, id)
        return Done(f"You have taken over {orphan.name}.")

    lead = _TAKING_OVER[orphan.kind] if orphan.can_take_over else "This cannot be taken over."
    return ask(request, f"Take over {orphan.name}", do, button="Take over", back="/", lead=lead)


@action
def dismiss(request: Request, id: int) -> HttpResponse:
    orphan = orphans.find(request.user, id)

    def do() -> Done:
        orphans.dismiss(request.user, id)
        return Done(f"Dismissed {orphan.name}.")

    lead = _DISMISSING.get(orphan.kind, "This notice goes away for everyone. Nothing else changes.")
    danger = orphan.kind in _DISMISSING
    return ask(request, f"Dismiss: {orphan.title}", do, button="Dismiss", back="/", lead=lead, danger=danger)
