"""Advice on a cache's capacity: a card on the cache's page, which is also a page of its own."""

from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from caching.units import format_duration, format_size
from hub.actions.maintenance import advice
from hub.models import Cache, Job, RunInput
from hub.web import fields, plots
from hub.web.base import Request, admin_action, number
from hub.web.dialogs import ask

_LASTS, _LASTS_IF_UNSURE = timedelta(days=1), timedelta(minutes=15)
_CHARTS = [
    ("hit_rate", "hit_rate", "Hit rate", plots.SHARE),
    ("fetched_bytes", "fetched", "Lake traffic", plots.BYTES),
    ("waited_seconds", "waited", "Time that runs waited", plots.SECONDS),
]


@admin_action
def card(request: Request, name: str) -> HttpResponse:
    """Show the latest advice. If that is out of date, the card posts to this view, which starts a replay.

    A replay with other values is shown only if `?job=` names it.
    """
    cache = Cache.objects.named(name)
    jobs, chosen = cache.jobs.filter(kind="advise"), number(request, "job")
    jobs = (
        jobs.filter(id=chosen) if chosen else jobs.filter(args__capacities=[], args__stale_afters=[], args__since=None)
    )
    if request.method == "POST" and not chosen and _is_due(cache, jobs.first()):
        advice.start_advise(request.user, name)
    latest, done = jobs.first(), jobs.filter(state=Job.State.DONE).first()
    context: dict[str, Any] = {"cache": cache, "latest": latest, "done": done, "chosen": chosen}
    context["is_due"] = not chosen and _is_due(cache, latest)
    if done and done.result:
        context |= _shown(done.result) | {"is_outdated": _policy_changed(cache, done)}
    return render(request, "caches/advice_card.html" if request.htmx else "caches/advice.html", context)


@admin_action
def replay(request: Request, name: str) -> HttpResponse:
    cache = Cache.objects.named(name)

    def start(capacities: str, stale_afters: str, since: str) -> Job:
        sizes, durations = fields.filled_lines(capacities), fields.filled_lines(stale_afters)
        return advice.start_advise(request.user, name, capacities=sizes, stale_afters=durations, since=since)

    form = {
        "capacities": fields.lines("Capacities", "One a line, such as 2TB. If empty, some around the working set."),
        "stale_afters": fields.lines("Stale after", "One a line, such as 30d. If empty, half and double."),
        "since": fields.optional("Period", "Such as 90d. If empty, all the history."),
    }
    for field in form.values():
        field.validators.append(_require_units)
    lead = "This changes nothing on the cache."
    return ask(
        request,
        f"Replay the history of {cache.name}",
        start,
        form,
        button="Replay",
        back=cache.get_absolute_url(),
        lead=lead,
    )


def _require_units(typed: str) -> None:
    if bare := next((line for line in fields.filled_lines(typed) if line.strip().isdigit()), None):
        raise ValidationError(f"Add a unit to {bare.strip()[:30]}.")


def _is_due(cache: Cache, latest: Job | None) -> bool:
    if latest:
        # Advice that lacked history is soon outdated, and cheap to repeat.
        lasts = _LASTS if latest.result and latest.result["enough_history"] else _LASTS_IF_UNSURE
        is_current = timezone.now() - latest.created_at < lasts and not _policy_changed(cache, latest)
        if is_current or not latest.finished_at:
            return False
    return RunInput.objects.filter(placement__cache=cache).exists()


def _policy_changed(cache: Cache, job: Job) -> bool:
    return cache.policy_records.filter(at__gt=job.created_at).exists()


def _shown(result: dict[str, Any]) -> dict[str, Any]:
    current, chosen = result["current"], result["recommended"]

    def rows(curve: str, key: str, words: Any) -> list[dict[str, Any]]:
        points = {point[key]: point for point in (*result[curve], current)}
        return [
            point
            | {
                "label": words(value),
                "is_current": value == current[key],
                "is_recommended": value == chosen[key] != current[key],
            }
            for value, point in sorted(points.items())
        ]

    by_capacity = rows("curve", "capacity_bytes", format_size)
    labels = [row["label"] for row in by_capacity]
    titles = [
        row["label"] + " (now)" * row["is_current"] + " (recommended)" * row["is_recommended"] for row in by_capacity
    ]
    # Runs that got no data fetch nothing and wait for nothing, which would make such a capacity look best.
    fewest = min(row["unserved_runs"] for row in by_capacity)
    served = [row if row["unserved_runs"] == fewest else {"hit_rate": row["hit_rate"]} for row in by_capacity]
    charts = [
        plots.plot(
            f"advice-{kind}",
            f"{name} against capacity",
            titles,
            [plots.Series(kind, f"{name}, by capacity", [row.get(key) for row in served])],
            scale,
            labels,
        )
        for key, kind, name, scale in _CHARTS
    ]
    return {
        "advice": result,
        "since": datetime.fromisoformat(result["since"]),
        "charts": charts,
        "has_gaps": served != by_capacity,
        "by_capacity": by_capacity,
        "by_stale_after": rows("stale_after_curve", "stale_after_seconds", format_duration),
        "check": [result["actual"] | {"label": "What happened"}, result["replayed"] | {"label": "Its replay"}],
    }
