"""Setting the prices of egress and storage."""

import re
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from hub.actions import audit
from hub.models import Price, User
from hub.reads import periods

DEFAULT_CURRENCY = "USD"


@transaction.atomic
def set_prices(actor: User, *, egress: str = "", storage: str = "", currency: str = "", since: str = "") -> Price:
    """Set the prices from this hour on, or from `since` on. What is not given stays as it is now."""
    actor.require_admin("set prices")
    if not (egress or storage or currency):
        raise WarmsetError("invalid_price", "No price was given. Give one for egress, for storage, or both.")
    start = periods.hour_of(periods.parse_moment(since) if since else timezone.now())
    if start > timezone.now():
        raise WarmsetError("invalid_date", f"{quoted(since)} is in the future. Set the prices when they begin.")
    history = list(Price.objects.select_for_update())
    last = history[-1] if history else Price(currency=DEFAULT_CURRENCY, egress_per_gb=0, storage_per_gb_month=0)
    values = {
        "currency": _currency(currency) if currency else last.currency,
        "egress_per_gb": _amount(egress) if egress else last.egress_per_gb,
        "storage_per_gb_month": _amount(storage) if storage else last.storage_per_gb_month,
    }
    if history and history[0].since < start and values["currency"] != last.currency:
        raise WarmsetError(
            "invalid_price",
            f"The earlier prices are in {last.currency}, and a report cannot add two currencies. "
            f"To replace them all, let the new prices begin on {history[0].since:%Y-%m-%d}.",
        )
    Price.objects.filter(since__gt=start).delete()
    price, _ = Price.objects.update_or_create(since=start, defaults=values)
    details: dict[str, Any] = {name: str(value) for name, value in values.items()}
    audit.record(actor, "price.set", "prices", since=start.isoformat(), **details)
    return price


def _amount(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6})?|\.[0-9]{1,6}", text.strip()):
        raise WarmsetError(
            "invalid_price",
            f"{quoted(text)} is not a price. Write the amount for one GB like 0.09, with at most six decimal places.",
        )
    return Decimal(text)


def _currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise WarmsetError("invalid_price", f"{quoted(text)} is not a currency. Write its code, like USD or EUR.")
    return text.upper()
