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
    """Set the prices from this hour on, or from `since` on. What is not given stays as it was at each time."""
    actor.require_admin("set prices")
    if not (egress or storage or currency):
        raise WarmsetError("invalid_price", "No price was given. Give one for egress, for storage, or both.")
    start = periods.hour_of(periods.parse_moment(since) if since else timezone.now())
    if start > timezone.now():
        raise WarmsetError("invalid_date", f"{quoted(since)} is in the future. Set the prices when they begin.")
    history = list(Price.objects.select_for_update())
    unset = Price(currency=DEFAULT_CURRENCY, egress_per_gb=0, storage_per_gb_month=0)
    earlier = [price for price in history if price.since <= start] or history[:1] or [unset]
    given: dict[str, Any] = {"currency": _currency(currency)} if currency else {}
    amounts = {"egress_per_gb": egress, "storage_per_gb_month": storage}
    given |= {name: _amount(text) for name, text in amounts.items() if text}
    values = _values(earlier[-1]) | given
    if history and history[0].since < start and values["currency"] != history[0].currency:
        raise WarmsetError(
            "invalid_price",
            f"The earlier prices are in {history[0].currency}, and a report cannot add two currencies. "
            f"To replace them all, let the new prices begin on {history[0].since:%Y-%m-%d}.",
        )
    price, _ = Price.objects.update_or_create(since=start, defaults=values)
    _correct([later for later in history if later.since > start], given, values)
    details: dict[str, Any] = {name: str(value) for name, value in values.items()}
    audit.record(actor, "price.set", "prices", since=start.isoformat(), **details)
    return price


def _values(price: Price) -> dict[str, Any]:
    return {name: getattr(price, name) for name in ("currency", "egress_per_gb", "storage_per_gb_month")}


def _correct(prices: list[Price], given: dict[str, Any], previous: dict[str, Any]) -> None:
    """Put the given values in these later rows, and delete each row that then repeats the one before it."""
    for price in prices:
        row, values = Price.objects.filter(id=price.id), _values(price) | given
        if values == previous:
            row.delete()
        else:
            row.update(**values)
        previous = values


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
