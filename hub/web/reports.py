"""The Reports page, and the dialog that sets prices."""

from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render

from caching.errors import WarmsetError
from hub import downloads, traffic
from hub.actions import prices
from hub.models import Dataset, Holding, Price, Role, Usage
from hub.reads import periods, reports
from hub.web import fields, trends
from hub.web.base import Request, admin_action, filters, page
from hub.web.dialogs import Done, ask

_SHOWN_ROWS = 200
_COLUMNS = [
    "removed", "byte_hours", "average_bytes", "fetched_bytes", "egress_bytes", "saved_bytes", "hits", "misses",
    "hit_rate", "waited_seconds", "storage_cost", "egress_cost", "cost", "saved_cost",
]  # fmt: skip


@traffic.csv_export
@page
def report(request: Request) -> HttpResponseBase:
    user, chosen, quick = request.user, filters(request, "by", "since", "until"), _quick_periods()
    by = chosen["by"] if chosen["by"] in reports.GROUPS else "team"
    since, until = (chosen["since"], chosen["until"]) if chosen["since"] or chosen["until"] else quick["30 days"]
    context: dict[str, Any] = {"by": by, "choices": reports.GROUPS, "since": since, "until": until, "quick": quick}
    context["named"] = next((label for label, ends in quick.items() if ends == (since, until)), "")
    try:
        period = periods.parse_period(since, until)
    except WarmsetError as error:
        return render(request, "reports/report.html", context | {"refusal": error}, status=400)
    found = reports.report(user, by, period)
    if "csv" in request.GET:
        return _csv(found)
    context |= trends.traffic(Usage.objects.visible_to(user), period) | {
        "since": since or str(period.start.date()),
        "report": found,
        "total": found.total,
        "rows": found.rows[:_SHOWN_ROWS],
        "more_rows": len(found.rows[_SHOWN_ROWS:]),
        "teams": trends.space_by_team(
            trends.team_colours(user), Holding.objects.visible_to(user), reports.while_caching(period)
        ),
    }
    return render(request, "reports/report.html", context)


@admin_action
def set_prices(request: Request) -> HttpResponse:
    def save(**typed: str) -> Done:
        is_first = not Price.objects.exists()
        price = prices.set_prices(request.user, **typed)
        return Done(f"The prices apply {'to every period' if is_first else f'from {price.since:%Y-%m-%d %H:%M} UTC'}.")

    now = Price.objects.last()
    form = {
        "egress": _price_field(
            "Egress, per GB", "Such as 0.09. A GB is 1,000,000,000 bytes.", now.egress_per_gb if now else None
        ),
        "storage": _price_field(
            "Storage, per GB and month",
            "Such as 0.02, or 0 to leave it out.",
            now.storage_per_gb_month if now else None,
        ),
        "currency": fields.text("Currency", initial=now.currency if now else prices.DEFAULT_CURRENCY),
    }
    if now:
        form["since"] = fields.optional("Since", "To correct past prices, give a date such as 2026-03-01.")
    lead = "Past hours keep their prices, unless you give a date." if now else "The first prices apply to the past too."
    return ask(request, "Set prices", save, form, button="Set prices", back="/reports/", lead=lead)


def _price_field(label: str, example: str, price: Decimal | None) -> forms.Field:
    """A price that is set starts out empty, so that correcting the other one leaves its history alone."""
    if price is None:
        return fields.text(label, example)
    return fields.optional(label, f"It is {price.normalize():f} now. Leave this empty to change nothing.")


def of_dataset(request: Request, dataset: Dataset) -> dict[str, Any]:
    """Return the figures for a dataset's Usage tab. They are for its own team, and not for those it is shared with."""
    if not request.user.has_role(dataset.team, Role.VIEWER):
        return {}
    span = trends.range_of(request, "30d")
    period = periods.Period(periods.hour_of(span.period.start), span.period.end)
    found = reports.report(request.user, "dataset", period, dataset)
    charts = trends.traffic(Usage.objects.visible_to(request.user).filter(dataset=dataset), period)
    return charts | {"range": span, "total": found.total, "currency": found.currency}


def _quick_periods() -> dict[str, tuple[str, str]]:
    first = periods.last_days(1).start.date().replace(day=1)
    before = first - periods.DAY
    return {
        **{f"{days} days": (str(periods.last_days(days).start.date()), "") for days in (7, 30, 365)},
        "This month": (str(first), ""),
        "Last month": (str(before.replace(day=1)), str(before)),
    }


def _csv(found: reports.Report) -> HttpResponseBase:
    def cell(value: object) -> object:
        return round(value, 6) if isinstance(value, float) else value

    start, end = found.period.start, found.period.end
    rows = (
        [line.name, *(cell(getattr(line, name)) for name in _COLUMNS), found.currency, start, end]
        for line in found.rows
    )
    name = f"report-by-{found.by}-{start:%Y-%m-%d}.csv"
    return downloads.table(name, [found.by, *_COLUMNS, "currency", "since", "until"], rows)
