from collections.abc import Iterable

from caching.manifest import STORE
from caching.sources import Reader
from hub import storage
from hub.models import Source


def readers_for(numbers: Iterable[int]) -> dict[int, Reader]:
    """By the numbers that a manifest uses."""
    return {n: storage.store().reader() if n == STORE else Source.objects.get(id=n).open() for n in set(numbers)}
