from django.http import HttpResponse
from django.views.decorators.http import require_safe

from hub.models import Cache, Dataset, Placement
from hub.web.base import Request, signed_in
from hub.web.placements import render_live


@require_safe
@signed_in
def overview(request: Request) -> HttpResponse:
    context = {
        "caches": Cache.objects.active().prefetch_related("mounts__cluster"),
        "has_datasets": Dataset.objects.visible_to(request.user).exists(),
    }
    return render_live(request, "overview.html", Placement.objects.all(), context)


@require_safe
@signed_in
def cache(request: Request, name: str) -> HttpResponse:
    found = Cache.objects.prefetch_related("mounts__cluster").named(name)
    return render_live(request, "cache.html", Placement.objects.filter(cache=found), {"cache": found})
