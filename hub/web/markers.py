"""The dialog that restores a cache's lost marker file."""

from django.http import HttpResponse

from hub.actions.caches import markers
from hub.web.base import Request, admin_action
from hub.web.caches import find
from hub.web.dialogs import ask


@admin_action
def restore(request: Request, name: str) -> HttpResponse:
    cache = find(request.user, name)
    return ask(
        request,
        f"Restore the marker of {cache.name}",
        lambda: markers.start_restore(request.user, cache.name),
        button="Restore the marker",
        back=cache.get_absolute_url(),
        lead="A worker checks that the volume holds this cache's versions, and only then writes the marker file.",
    )
