"""Template filters, available in every template."""

from django import template

from caching import units
from caching.errors import show

register = template.Library()
register.filter("size", lambda value: "" if value is None else units.format_size(value))
register.filter("duration", units.format_duration)
register.filter("count", units.count)
register.filter("shown", show)
register.filter("any_moving", lambda placements: any(placement.is_moving for placement in placements))
register.filter("path", lambda placement: placement.path_on(placement.mount_for()))
