"""`warmset-server backup` and `restore`: the catalog, the store and the keys. Caches are not copied."""

import gzip
import hashlib
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from caching import disk
from caching.batches import weighed
from caching.errors import WarmsetError, show
from caching.store import Store, Stored, chunks_of, open_store
from hub import crypto, storage
from hub.actions import adoption, audit, keys
from hub.models import Job, User
from workers import backup_folder, catalog_dump, database
from workers.backup_folder import DESCRIPTION, Description

_KEPT = ("manifests", "files")  # Open pushes are simply sent again.
_SMALL = 2**22


def back_up(folder: Path) -> int:
    """Returns how many store files it copied. An earlier backup there stays whole until this one replaces it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if any(not (name in (DESCRIPTION, "store") or name.startswith(("catalog-", "."))) for name in _names(folder)):
        raise WarmsetError(
            "folder_in_use", f"{show(str(folder))} holds other things. Give a new folder, or a backup's."
        )
    # The catalog goes first: the store only gains files, but for those that have been garbage for its whole grace.
    catalog, secrets = folder / f"catalog-{uuid.uuid4().hex[:8]}.jsonl.gz", crypto.keys()
    with gzip.open(catalog, "wt", compresslevel=3) as file:
        file.writelines(catalog_dump.dump())
    disk.fsync(catalog)
    copied = _copy(storage.store(), _store_in(folder))
    listed = {"SECRET_KEY": settings.SECRET_KEY, "ENCRYPTION_KEYS": ",".join(dict.fromkeys(crypto.keys() + secrets))}
    backup_folder.write(
        folder,
        Description(timezone.now().isoformat(), catalog_dump.migration(), catalog.name, _sha256(catalog), listed),
    )
    for old in set(folder.glob("catalog-*.jsonl.gz")) - {catalog}:
        old.unlink()
    audit.record(None, "hub.backup", "backup")
    return copied


def restore(folder: Path, found: Description) -> int:
    """Returns how many store files it copied. It changes no database that has anybody in it."""
    catalog = folder / Path(found.catalog).name
    if not catalog_dump.knows(found.migration):
        raise backup_folder.newer(folder)
    if not catalog.is_file() or _sha256(catalog) != found.catalog_sha256:
        raise WarmsetError("backup_damaged", f"{show(str(catalog))} is missing or damaged. Use another backup.")
    if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
        raise WarmsetError(
            "database_in_use", "This database holds a hub already. Give a new --home, or an empty WARMSET_DATABASE_URL."
        )
    copied = _copy(_store_in(folder), storage.store())
    with gzip.open(catalog, "rt") as lines:
        catalog_dump.load(found.migration, lines)
    database.migrate()
    with transaction.atomic():
        keys.seal_again(found.keys["ENCRYPTION_KEYS"].split(","))
        adoption.start()
        catalog_dump.reset_sequences([Job])
    return copied


def _copy(source: Store, target: Store) -> int:
    """Only what the target lacks: no file in a store ever changes."""
    copied = 0
    with ThreadPoolExecutor(8) as pool:
        for batch in weighed(
            (item for top in _KEPT for item in source.scan(top)), lambda item: item.size, count=500, limit=2**26
        ):
            lacking = [
                item
                for item, size in zip(batch, target.sizes([i.key for i in batch]), strict=True)
                if size != item.size
            ]
            small = pool.map(
                lambda item: (item.key, _whole(source, item)), [item for item in lacking if item.size <= _SMALL]
            )
            target.put_many((key, data) for key, data in small if data is not None)
            for item in lacking:
                with suppress(FileNotFoundError):  # It was garbage.
                    if item.size > _SMALL:
                        target.put(item.key, _checked(source, item))
            copied += len(lacking)
    return copied


def _whole(source: Store, item: Stored) -> bytes | None:
    with suppress(FileNotFoundError):
        return b"".join(_checked(source, item))
    return None


def _checked(source: Store, item: Stored) -> Iterator[bytes]:
    digest = hashlib.sha256()
    with closing(source.open(item.key)) as file:
        for chunk in chunks_of(file):
            digest.update(chunk)
            yield chunk
    if item.key.startswith("files/") and not item.key.endswith(digest.hexdigest()):
        raise WarmsetError(
            "store_damaged", f"The store file {item.key} does not match its hash. Replace or delete it, and try again."
        )


def _store_in(folder: Path) -> Store:
    return open_store(str(folder.absolute() / "store"), {})


def _names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.name != "lost+found"]


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
