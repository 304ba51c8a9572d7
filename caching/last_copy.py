"""Whether a version's sources could still rebuild it."""

from collections.abc import Iterable, Mapping

from caching.concurrency import for_each
from caching.errors import WarmsetError, show
from caching.manifest import STORE, Entry
from caching.sources import FileFault, Reader

_WORDING = {"changed": "has changed", "missing": "is gone", "archived": "is archived", "denied": "may not be read"}


async def require_rebuildable(entries: Iterable[Entry], readers: Mapping[int, Reader]) -> None:
    """It asks for one byte of each file, since a listing shows neither old object versions nor read permission."""

    async def check(entry: Entry) -> None:
        try:
            await readers[entry.source].check(entry)
        except FileFault as fault:
            raise WarmsetError("last_copy", f"In its source, {show(entry.path)} {_WORDING[fault.kind]}.") from None

    await for_each((entry for entry in entries if entry.size and entry.source != STORE), check)
