"""The database as lines of JSON, which either kind of database can take back. See docs/formats.md."""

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

from caching.batches import batched

_PASSING = {"NfsServer", "Reply", "Schedule", "SignInTry", "Slice"}  # Of no use once the hub has stopped.


def migration() -> str:
    return str(MigrationLoader(connection).graph.leaf_nodes("hub")[0][1])


def knows(name: str) -> bool:
    return ("hub", name) in MigrationLoader(connection).disk_migrations


def dump() -> Iterator[str]:
    """The rows as they were at one moment, while the hub goes on."""
    with _snapshot():
        for name, model in _models(migration()).items():
            if name not in _PASSING:
                rows = model._base_manager.order_by("pk").values().iterator(2000)
                yield from (json.dumps([name, row], default=_plain) + "\n" for row in rows)


def load(name: str, lines: Iterable[str]) -> None:
    """Into a database with no rows, which is left at the migration that they were dumped at."""
    call_command("migrate", "hub", name, verbosity=0, interactive=False)
    models = _models(name)
    with transaction.atomic():
        for table, group in groupby(map(json.loads, lines), lambda line: line[0]):
            fields = {field.attname: field for field in models[table]._meta.concrete_fields}
            for field in fields.values():
                field.auto_now = field.auto_now_add = False  # These classes are ours alone.
            for batch in batched(group, 500):
                rows = ({key: fields[key].to_python(value) for key, value in row.items()} for _, row in batch)
                models[table]._base_manager.bulk_create(models[table](**row) for row in rows)
        reset_sequences(list(models.values()))


def reset_sequences(models: list[Any]) -> None:
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _models(name: str) -> dict[str, Any]:
    apps = MigrationLoader(connection).project_state(("hub", name)).apps
    return {model.__name__: model for model in apps.get_app_config("hub").get_models(include_auto_created=True)}


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    # A long read would hold up SQLite's writers, so it is done on a copy.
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


def _plain(value: Any) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)
