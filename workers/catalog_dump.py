"""Dumping the database as JSON lines, which can be loaded into SQLite or PostgreSQL. See docs/formats.md."""

import base64
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from typing import Any

from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

from caching.io.batches import batched
from workers import database

# Not dumped, because their rows are of no use once the hub has stopped.
_TRANSIENT_MODELS = {"NfsServer", "Reply", "Schedule", "SignInTry", "Slice"}


def migration() -> str:
    """Return the name of this release's latest migration."""
    return str(MigrationLoader(connection).graph.leaf_nodes("hub")[0][1])


def knows(name: str) -> bool:
    """Return whether this release has a migration called `name`."""
    return ("hub", name) in MigrationLoader(connection).disk_migrations


def dump() -> Iterator[str]:
    """Yield a JSON line for each row of a consistent snapshot. The hub can keep running meanwhile."""
    with _snapshot():
        for name, model in _models(migration()).items():
            if name not in _TRANSIENT_MODELS:
                rows = model._base_manager.order_by("pk").values().iterator(2000)
                yield from (json.dumps([name, row], default=_to_json) + "\n" for row in rows)


def load(name: str, lines: Iterable[str]) -> None:
    """Migrate an empty database to the migration `name`, at which `lines` were dumped, and insert their rows."""
    if name == migration():
        database.migrate()
    else:
        call_command("migrate", "hub", name, verbosity=0, interactive=False)
    models = _models(name)
    with transaction.atomic():
        for table, group in groupby(map(json.loads, lines), lambda line: line[0]):
            fields = {field.attname: field for field in models[table]._meta.concrete_fields}
            for field in fields.values():
                # Keep the dumped times. These model classes are private copies, so no other code is affected.
                field.auto_now = field.auto_now_add = False
            for batch in batched(group, 500):
                rows = ({key: fields[key].to_python(value) for key, value in row.items()} for _, row in batch)
                models[table]._base_manager.bulk_create(models[table](**row) for row in rows)
        reset_sequences(list(models.values()))


def reset_sequences(models: list[Any]) -> None:
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _models(name: str) -> dict[str, Any]:
    """Return the model classes as they were at the migration `name`, by class name."""
    apps = MigrationLoader(connection).project_state(("hub", name)).apps
    return {model.__name__: model for model in apps.get_app_config("hub").get_models(include_auto_created=True)}


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    # A long read would block SQLite's writers, so read from a copy.
    original = connection.settings_dict["NAME"]
    with tempfile.TemporaryDirectory(prefix="warmset-") as folder:
        connection.cursor().execute("VACUUM INTO %s", [f"{folder}/copy"])
        try:
            connection.close()
            connection.settings_dict["NAME"] = f"{folder}/copy"
            yield
        finally:
            connection.close()
            connection.settings_dict["NAME"] = original


def _to_json(value: Any) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)
