"""The dashboard's first page."""

from django.http import HttpResponse
from django.shortcuts import render

from hub.models import Cache, Placement, Source, Traffic, Version
from hub.reads import health, periods, placements, space, usage
from hub.web import trends
from hub.web.base import Request, page

DAYS = 7
_IN_PROGRESS = [Placement.State.QUEUED, Placement.State.FILLING, Placement.State.EVICTING]


@page
def overview(request: Request) -> HttpResponse:
    user = request.user
    caches = list(Cache.objects.visible_to(user).active().prefetch_related("mounts__cluster"))
    splits, figures = space.by_state(caches), usage.by_cache(caches, periods.last_days(DAYS))
    span, exceeded = trends.range_of(request), health.exceeded_quotas(user, caches)
    context = {
        "caches": [(cache, splits[cache.id], figures[cache.id]) for cache in caches],
        "used_bytes": sum(cache.used_bytes for cache in caches),
        "capacity_bytes": sum(cache.capacity_bytes - cache.overcommitted_bytes for cache in caches),
        "days": DAYS,
        "range": span,
        # Removed caches count too, so that removing one does not change the past.
        **trends.traffic(Traffic.objects.filter(cache__in=Cache.objects.visible_to(user)), span.period),
        "in_progress": placements.with_lease_counts(
            placements.seen_by(user).filter(state__in=_IN_PROGRESS).order_by("job")[:20]
        ),
        "next_to_evict": placements.next_to_evict(user, exceeded, each=3)[:6],
        "concerns": list(health.concerns(user, caches, exceeded)),
    }
    if not Placement.objects.visible_to(user).exclude(ready_at=None).exists():
        version = Version.objects.visible_to(user).select_related("dataset__team").order_by("id").first()
        context["first_steps"] = {"has_source": Source.objects.visible_to(user).exists(), "version": version}
    return render(request, "overview.html", context)
