"""Filters and tags that are available in every template."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from caching import units
from caching.errors import quoted
from hub.models import Role
from hub.reads.space import SpaceByState
from hub.web import charts, next_steps

register = template.Library()
register.filter("size", lambda value: "" if value in (None, "") else units.format_size(value))
register.filter("duration", units.format_duration)
register.filter("count", units.count)
register.filter("commas", lambda value: "" if value in (None, "") else f"{value:,}")
register.filter("percent", lambda share: "\u2013" if share is None else f"{int(share * 100)}%")
register.filter("minus", lambda whole, part: whole - part)
register.filter("words", lambda name: name.replace("_", " "))
register.filter("query", lambda values: urlencode(values))
register.filter("pairs", lambda values: values.items())  # In a template, `.items` could be a user's key.
register.filter("plain", lambda value: ", ".join(map(str, value)) if isinstance(value, list) else str(value))
register.filter("moment", lambda text: datetime.fromisoformat(text))
register.filter("shown", quoted)
register.filter("with_links", next_steps.with_links)
register.filter("path", lambda placement: placement.path_on(placement.mount_for()))
register.filter("member_of", lambda user, team: user.has_role(team, Role.MEMBER))
register.filter("owner_of", lambda user, team: user.has_role(team, Role.OWNER))
register.filter("part_of", lambda user, team: user.has_role(team, Role.VIEWER))

_MENU = {
    "": [
        ("Overview", "overview"),
        ("Datasets", "datasets"),
        ("Placements", "placements"),
        ("Caches", "caches"),
        ("Experiments", "experiments"),
        ("Runs", "runs"),
    ],
    "Organisation": [("Teams", "teams"), ("Reports", "reports"), ("Jobs", "jobs"), ("Audit log", "audit")],
    "Administration": [
        ("Sources", "sources"),
        ("Clusters", "clusters"),
        ("People", "people"),
        ("Tokens", "tokens"),
        ("Webhooks", "webhooks"),
    ],
}


@register.simple_tag
def menu(request: HttpRequest) -> dict[str, list[dict[str, Any]]]:
    def link(label: str, route: str) -> dict[str, Any]:
        path = reverse(route)
        return {
            "label": label,
            "icon": route,
            "path": path,
            "here": request.path.startswith(path) and (path != "/" or request.path == "/"),
        }

    hidden = "-" if getattr(request.user, "is_admin", False) else "Administration"
    return {title: [link(*item) for item in items] for title, items in _MENU.items() if title != hidden}


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name)


@register.simple_tag
def link(route: str, *arguments: Any, **query: Any) -> str:
    return reverse(route, args=arguments) + (f"?{urlencode(query)}" if query else "")


@register.simple_tag
def state(name: str, label: str = "") -> str:
    return format_html('<span class="state {}">{}</span>', name, label or name)


@register.simple_tag(takes_context=True)
def live(context: Any, in_progress: Any, name: str = "live") -> str:
    """Return the attributes of a fragment that htmx polls every second while `in_progress` is true.

    Polling replaces the fragment, so it must not contain an input.
    """
    polling = ' hx-get="{1}" hx-trigger="every 1s" hx-select="#{0}" hx-swap="outerHTML"' if in_progress else ""
    return format_html('id="{0}"' + polling, name, context["request"].get_full_path())


@register.filter
def ago(moment: datetime | None) -> str:
    """Format a time as `3 d ago`, or as `in 3 d` if it is in the future."""
    if not moment:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    span = units.format_duration(abs(seconds))
    words = f"in {span}" if seconds < -1 else f"{span} ago" if seconds >= 5 else "just now"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(timespec="seconds"),
        f"{moment:%Y-%m-%d %H:%M:%S} UTC",
        words,
    )


@register.filter
def wait(seconds: float | None) -> str:
    return "\u2013" if seconds is None else f"{seconds:.1f} s" if seconds < 10 else units.format_duration(seconds)


@register.filter
def class_balance(sides: list[dict[str, Any]]) -> list[tuple[str, list[tuple[int, float]]]]:
    """Return each class of a split, with its count on each side, and its share of that side."""
    counts = [side["classes"] for side in sides]
    return [(name, [(each[name], each[name] / sum(each.values())) for each in counts]) for name in sorted(counts[0])]


@register.filter
def is_past(moment: datetime) -> bool:
    return moment <= timezone.now()


@register.filter
def segments(split: SpaceByState) -> list[charts.Segment]:
    amounts = ((kind, size) for kind, size in vars(split).items() if size or kind != "kept")
    return charts.stacked((kind, kind.replace("_", " ").capitalize(), size) for kind, size in amounts)
