"""Opening and migrating the database when a command starts."""

import os
from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from caching.errors import WarmsetError


def connect(*, need_schema: bool) -> None:
    """Fail now, with a hint, if the database cannot be used."""
    # Never open the file itself once it exists: closing it would drop this process's SQLite locks.
    if connection.vendor == "sqlite" and not os.path.exists(file := connection.settings_dict["NAME"]):
        os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))
    try:
        behind = _pending()
    except OperationalError as error:
        cause = str(error).strip().partition("\n")[0]
        raise WarmsetError(
            "database_unreachable", f"The database cannot be opened: {cause}. Check WARMSET_DATABASE_URL and --home."
        ) from None
    if behind and need_schema:
        raise WarmsetError("not_migrated", "The database is not up to date. Run: warmset-server migrate")


def migrate() -> int:
    """Apply the pending migrations, and return how many there were."""
    behind = _pending()
    own = [migration.name for migration, _ in behind if migration.app_label == "hub"]
    if "0001_initial" in own:
        _create_tables(own)
    elif behind:
        call_command("migrate", verbosity=0, interactive=False)
    return len(behind)


def _create_tables(migrations: list[str]) -> None:
    """Give a new database the tables that the hub's migrations would, in a fraction of their time.

    So a migration must not insert rows that a new hub needs. `test_migrations.py` compares the results of both ways.
    """
    executor = MigrationExecutor(connection)
    executor.migrate([(app, name) for app, name in executor.loader.graph.leaf_nodes() if app != "hub"])
    with connection.schema_editor() as editor:  # This is one transaction.
        for model in apps.get_app_config("hub").get_models():
            editor.create_model(model)
        for name in migrations:
            executor.recorder.record_applied("hub", name)


def _pending() -> list[Any]:
    executor = MigrationExecutor(connection)
    if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        raise WarmsetError("newer_database", "A newer warmset-server has upgraded this database. Upgrade this one too.")
    return executor.migration_plan(executor.loader.graph.leaf_nodes())
