from functools import cache
from pathlib import Path

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db import connection
from django.db.models.signals import post_migrate
from django.utils import timezone

from caching.io import disk
from tests.harness import migrated
from tests.harness.world import World


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, hand Django a copy of a migrated database, which it then has no need to create."""
    if connection.vendor == "sqlite":
        migrated.copy_sqlite_to(Path(connection.settings_dict["TEST"]["NAME"]))
    return connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def quick_flush(django_db_setup):
    """Make it cheaper to empty the tables after each test."""
    # Django would insert its permissions and content types again each time. warmset uses neither.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)

    def delete_rows(style, tables, **options):
        """On PostgreSQL, Django's TRUNCATE makes a new file for each table and index, however few rows there are."""
        deletions = [f"DELETE FROM {connection.ops.quote_name(table)}" for table in tables]
        return ["; ".join(deletions)] if connection.vendor == "postgresql" else deletions

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection.ops, "sql_flush", delete_rows)
        patch.setattr(
            connection.introspection, "django_table_names", cache(connection.introspection.django_table_names)
        )
        yield


@pytest.fixture
def world(quick_flush, transactional_db, tmp_path, monkeypatch, settings):
    monkeypatch.setattr("hub.jobs.attempt.HEARTBEAT_SECONDS", 3600)  # A paused worker sends no heartbeat.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The real one is slow by design.
    yield World(tmp_path)
    disk.remove_tree(settings.WARMSET.store_url)


@pytest.fixture
def stopped_clock(world, monkeypatch):
    """No minute or hour begins, and no pause runs out, however slow the machine is."""
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
