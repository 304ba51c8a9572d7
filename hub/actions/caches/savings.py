"""Counting the traffic that a cache avoids: what a copy for each run would have fetched, less what fills fetched."""

from django.db.models import QuerySet

from hub.actions.caches import usage
from hub.models import Balance, Placement, prepared


def count_use(placement: Placement, **amounts: int) -> None:
    """Count that a run got this version, and add `amounts` to the hour too. The caller holds the cache's lock."""
    _count(placement, _balance_of(placement), placement.version.bytes, amounts)


def take_back_use(placement: Placement) -> None:
    """Undo `count_use` for a run that could not read the version. The caller holds the cache's lock."""
    _count(placement, _balance_of(placement), -placement.version.bytes, {})


def count_fill(placement: Placement, fetched: int, egress: int, remote_share: float) -> None:
    """Count what a fill has fetched, whether or not it succeeded. The caller holds the cache's lock."""
    balance = _balance_of(placement)
    balance.remote_share = remote_share
    _count(placement, balance, -fetched, {"fetched_bytes": fetched, "egress_bytes": egress})


def _count(placement: Placement, balance: Balance, change: int, amounts: dict[str, int]) -> None:
    # What was fetched ahead of any run is no loss yet. It is set against the first runs, in whichever hour they come.
    saved = max(balance.net_bytes + change, 0) - max(balance.net_bytes, 0)
    balance.net_bytes += change
    balance.peak_bytes = max(balance.peak_bytes, balance.net_bytes)
    prepared.save(balance, "net_bytes", "peak_bytes", "remote_share")
    usage.count(placement, saved_bytes=saved, saved_egress_bytes=round(saved * balance.remote_share), **amounts)


def _balance_of(placement: Placement) -> Balance:
    cache_id, dataset_id = placement.cache_id, placement.version.dataset_id
    found = _balances(cache_id, dataset_id)
    return found[0] if found else Balance.objects.create(cache_id=cache_id, dataset_id=dataset_id)


@prepared.prepared
def _balances(cache_id: int, dataset_id: int) -> QuerySet[Balance]:
    return Balance.objects.filter(cache=cache_id, dataset=dataset_id)
