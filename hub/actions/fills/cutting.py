"""The `cut_part` step, with which the fill of a part begins. It writes the part's manifest, and queues `plan`.

Every fill cuts its part anew, since the cache may have shrunk, or the version's files moved to the store.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from caching.errors import WarmsetError
from caching.fill.plan import minimum_space, rows_that_fit
from caching.io.spill import scratch_folder
from caching.manifests import diff, manifest, minhash
from caching.manifests.manifest import Manifest, Summary
from caching.units import format_size
from hub import storage
from hub.actions.caches import caches, parts
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Placement, Version, VersionFootprint


def cut_part(attempt: Attempt) -> None:
    placement = Placement.objects.select_related("version__part_of__dataset", "cache").get(job=attempt.job)
    part, whole, cache = placement.version, placement.version.whole, placement.cache
    caches.prepare(cache)
    cache.on_disk().check()
    files = attempt.ticking(whole.columns("path", "size"))
    room = parts.room_for_part(whole, cache)
    rows = rows_that_fit(files, part.part_limit, room, cache.on_disk().block_size())
    if not rows:
        raise WarmsetError(
            "cache_full",
            f"No part of {whole.ref} is cached, since its first file needs more than "
            f"{format_size(min(part.part_limit, room))}. Its readers stream it from its source.",
        )
    with scratch_folder() as folder:
        imported = _write_first(attempt, whole.manifest, rows, file := folder / "imported.parquet")
        fields: dict[str, Any] = {"manifest": storage.save_manifest(file), "side_file": "", "old_side_files": []}
        current = imported
        if whole.side_file:
            current = _write_first(attempt, whole.side_file, rows, file := folder / "current.parquet")
        if current.unhashed and part.side_file and all(storage.store().sizes([part.side_file])):
            # If only the tree was lost, these hashes find the blobs again.
            hashed = diff.with_earlier_hashes(attempt.ticking(part.entries()), Manifest(file))
            current = manifest.write(file := folder / "hashed.parquet", hashed)
        if current is not imported:
            fields["side_file"] = storage.save_manifest(file)
        fields["least_space"] = minimum_space(Manifest(file))
        fields["sketch"] = minhash.signature(attempt.ticking(Manifest(file).columns("identity", "size")))
    fields |= {"digest": current.digest, "files": current.files, "bytes": current.bytes, "unhashed": current.unhashed}
    fields |= {"sources": sorted(current.sources), "sources_as_imported": sorted(imported.sources)}
    with attempt.finishing() as job:
        Version.with_parts.filter(id=part.id).update(**fields)
        VersionFootprint.objects.filter(version=part).delete()
        job.total_files, job.total_bytes = current.files, current.bytes
        job.save(update_fields=["total_files", "total_bytes"])
        queue.add_steps(job, [queue.Step("plan")])


def _write_first(attempt: Attempt, key: str, rows: int, file: Path) -> Summary:
    with storage.open_manifest(key) as whole:
        return manifest.write_tables(file, _first(attempt.ticking(whole.tables()), rows))


def _first(tables: Iterable[Any], rows: int) -> Iterator[Any]:
    for table in tables:
        yield table[:rows]
        if (rows := rows - len(table)) <= 0:
            return
