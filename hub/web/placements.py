from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from hub.models import Placement
from hub.models.placements import PlacementQuerySet
from hub.web.base import Request, paged, signed_in


@require_safe
@signed_in
def placement_list(request: Request) -> HttpResponse:
    return render_live(request, "placements.html", Placement.objects.all(), {})


def render_live(
    request: Request, template: str, placements: PlacementQuerySet, context: dict[str, Any]
) -> HttpResponse:
    """A page with a table of placements, which htmx asks for again while any of them is moving."""
    page = paged(request, placements.visible_to(request.user).present().detailed())
    return render(request, template, {**context, "page": page, "moving": any(row.is_moving for row in page)})
