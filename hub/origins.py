"""Where a request came from, and where the hub is."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


def address_of(request: HttpRequest) -> str:
    """Each of our own proxies adds one address to X-Forwarded-For. What stands before those, anybody can write."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        return str(ipaddress.ip_address(hops[-1 - settings.WARMSET.proxies].strip().partition("%")[0]))
    except (ValueError, IndexError):
        return str(hops[-1])


def site_of(request: HttpRequest) -> str:
    return settings.WARMSET.public_url or request.build_absolute_uri("/").rstrip("/")


def link_for(request: HttpRequest, secret: str) -> str:
    return site_of(request) + reverse("sign-in-link", args=[secret])
