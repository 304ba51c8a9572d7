"""A new database gets its tables directly. They must be those that an upgraded one gets from the migrations."""

import json
import subprocess
import sys

import pytest

from tests.harness.system import PROJECT, clean_environment

# Names of indexes and constraints that Django made up are left out, since they depend on the order of the changes.
DESCRIBE = """
import json, re, sys
from workers.startup import with_django

with with_django(create_keys=True, need_schema=False):
    from django.core.management import call_command
    from django.db import connection
    from workers import database

    database.migrate() if sys.argv[1] == "directly" else call_command("migrate", verbosity=0)
    look, cursor, lines = connection.introspection, connection.cursor(), []
    for table in look.table_names():
        columns = [column._replace(internal_size=None) for column in look.get_table_description(cursor, table)]
        constraints = [
            ("" if re.search(r"^__|^fk_|_[0-9a-f]{8}(_|$)|_(key|check)$", name) else name, facts)
            for name, facts in look.get_constraints(cursor, table).items()
        ]
        cursor.execute(f"SELECT count(*) FROM {table}")
        rows = 0 if table in ("auth_permission", "django_content_type") else cursor.fetchone()[0]  # They are unused.
        lines += [f"{table}: {fact}" for fact in (*columns, *constraints, rows)]
    print(json.dumps(sorted(lines)))
"""


@pytest.mark.parametrize("kind", ["SQLite", "PostgreSQL"])
def test_a_new_database_is_what_the_migrations_make(kind, tmp_path, request):
    def tables_made(how):
        env = {"WARMSET_DATABASE_URL": request.getfixturevalue("new_database")()} if kind == "PostgreSQL" else {}
        env = clean_environment(WARMSET_HOME=tmp_path / how, **env)
        return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE, how], env=env, cwd=PROJECT))

    migrated = tables_made("by migrations")
    assert any("one_dataset_per_name" in line for line in migrated)
    direct = tables_made("directly")
    assert (sorted(set(direct) ^ set(migrated)), len(direct)) == ([], len(migrated))
