"""The audit log page."""

from django.conf import settings
from django.http import HttpResponseBase
from django.shortcuts import render

from hub import downloads, traffic
from hub.models import Team
from hub.reads import audit
from hub.web.base import Request, filters, page, paged

_SUBJECTS = [
    "audit",
    "cache",
    "cluster",
    "dataset",
    "experiment",
    "handover",
    "hub",
    "key",
    "orphan",
    "placement",
    "price",
    "rule",
    "run",
    "s3_key",
    "sign_in",
    "source",
    "team",
    "token",
    "user",
    "version",
    "webhook",
]
_SPANS = {"": "Any time", "1h": "Last hour", "1d": "Last day", "7d": "Last 7 days", "30d": "Last 30 days"}


@traffic.csv_export
@page
def log(request: Request) -> HttpResponseBase:
    chosen = filters(request, "user", "team", "action", "subject", "since")
    entries = audit.entries(request.user, **chosen)
    if "csv" in request.GET:
        return downloads.table("audit.csv", audit.HEADINGS, audit.exported(entries))
    context = {
        "page": paged(request, entries, history=True),
        "chosen": chosen,
        "kept_seconds": settings.WARMSET.audit_seconds,
        "teams": Team.objects.visible_to(request.user),
    }
    actions = sorted({*_SUBJECTS, chosen["action"]} - {""})
    return render(
        request, "audit.html", context | {"actions": actions, "spans": {chosen["since"]: chosen["since"]} | _SPANS}
    )
