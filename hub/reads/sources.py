"""Readers of sources, each kept to its source's bandwidth limit."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connection

from caching.flow import Allowance
from caching.manifest import STORE
from caching.sources import Reader
from caching.sources.base import Inventoried
from caching.sources.paced import PacedReader
from hub import storage
from hub.models import Cache, Source
from hub.models.sources import UNLIMITED_GRANT

_database_thread = ThreadPoolExecutor(1)  # Django refuses queries on an event loop.


def readers_for(numbers: Iterable[int], cache: Cache | None = None) -> dict[int, Reader]:
    """By the numbers that a manifest uses. `cache` is the one whose worker asks."""
    return {
        n: storage.store().reader() if n == STORE else _paced(Source.objects.get(id=n), cache) for n in set(numbers)
    }


def inventories_for(numbers: Iterable[int], cache: Cache | None = None) -> dict[int, Inventoried]:
    """Those of the sources that can be listed."""
    opened = {source.id: source.open(cache) for source in Source.objects.filter(id__in=set(numbers))}
    return {number: source for number, source in opened.items() if isinstance(source, Inventoried)}


def keys_of(numbers: Iterable[int], cache: Cache) -> set[tuple[str, str]]:
    """Sealed. They are only for telling whether any has been replaced."""
    ids, fields = set(numbers), ("credentials", "sealed_keys")
    own = cache.accesses.filter(source__in=ids).order_by().values_list(*fields)
    return set(Source.objects.filter(id__in=ids).order_by().values_list(*fields).union(own))


def _paced(source: Source, cache: Cache | None) -> Reader:
    allowance = Allowance(partial(_reserve, source.id), 0 if source.bandwidth_limit else UNLIMITED_GRANT)
    return PacedReader(source.open(cache), allowance)


async def _reserve(source_id: int, size: int, more: int) -> tuple[int, float]:
    def ask() -> tuple[int, float]:
        connection.close_if_unusable_or_obsolete()
        return Source.objects.reserve(source_id, size, more)

    return await asyncio.get_running_loop().run_in_executor(_database_thread, ask)
