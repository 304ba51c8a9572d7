"""Which part of a fill's traffic is egress. Bytes from a folder source, or from a store on a disk, are not."""

from collections.abc import Collection, Mapping

from django.conf import settings

from caching.io.disk import Data
from caching.manifests.manifest import STORE, Entry, Manifest
from caching.sources import Reader
from hub.actions.caches import savings
from hub.models import Job, Placement, Source, Version


def local_sources(version: Version) -> set[int]:
    """Return those of the version's sources that are on a disk."""
    urls = dict(Source.objects.filter(id__in=set(version.sources) - {STORE}).values_list("id", "url"))
    urls[STORE] = settings.WARMSET.store_url
    return {number for number in version.sources if urls.get(number, "").startswith("/")}


def remote_share(version: Version, files: Manifest | None = None) -> float:
    """Return the part of the version's bytes that is not on a disk. Without `files`, a mixed version counts as half."""
    local = local_sources(version)
    if len(local) in (0, len(version.sources)):
        return float(not local)
    if files is None:
        return 0.5
    return sum(size for source, size in files.columns("source", "size") if source not in local) / max(version.bytes, 1)


def count_fill(job: Job, placement: Placement, share: float) -> int:
    """Count the traffic of a fill that has ended, and return it. The caller holds the cache's lock."""
    fetched = Job.objects.values_list("fetched_bytes", flat=True).get(id=job.id)
    savings.count_fill(placement, fetched, max(fetched - job.fill_memo.local_bytes, 0) if share else 0, share)
    return fetched


class LocalReads:
    """Counts what one slice reads from a disk, if its version has other sources too."""

    def __init__(self, version: Version) -> None:
        local = local_sources(version) if len(version.sources) > 1 else set()
        self._sources, self.bytes = local if len(local) < len(version.sources) else set(), 0

    def counting(self, readers: Mapping[int, Reader]) -> dict[int, Reader]:
        return {n: _CountingReader(reader, self) if n in self._sources else reader for n, reader in readers.items()}

    def add_if_local(self, sources: Collection[int], size: int) -> None:
        self.bytes += size if self._sources.issuperset(sources) else 0

    def save(self, job: Job) -> None:
        """Add the count to the memo of the job, which the caller has locked."""
        if self.bytes:
            job.fill_memo.local_bytes += self.bytes
            job.save(update_fields=["memo"])


class _CountingReader:
    def __init__(self, reader: Reader, total: LocalReads) -> None:
        self._reader, self._total = reader, total

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> Data:
        data = await self._reader.read(entry, start, stop, into)
        self._total.bytes += len(data)
        return data

    async def check(self, entry: Entry) -> None:
        await self._reader.check(entry)
