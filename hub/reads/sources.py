from collections.abc import Iterable

from caching.manifest import STORE
from caching.sources import Reader
from hub import storage
from hub.models import Cache, Source


def readers_for(numbers: Iterable[int], cache: Cache | None = None) -> dict[int, Reader]:
    """By the numbers that a manifest uses. `cache` is the one whose worker asks."""
    return {n: storage.store().reader() if n == STORE else Source.objects.get(id=n).open(cache) for n in set(numbers)}
