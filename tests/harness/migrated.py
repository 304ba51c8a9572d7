"""Databases that are migrated once and then copied. Migrating takes as long as the rest of a hub's start."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.harness.system import clean_environment


def _migrate(home, **env):
    command = [sys.executable, "-P", "-m", "workers", "migrate", "--home", home]
    subprocess.run(command, env=clean_environment(**env), check=True, stdout=subprocess.DEVNULL)


def migrate_postgresql(url):
    with tempfile.TemporaryDirectory() as home:
        _migrate(home, WARMSET_DATABASE_URL=url)


@cache
def _sqlite_bytes():
    with tempfile.TemporaryDirectory() as home:
        _migrate(home)
        return Path(home, "db.sqlite3").read_bytes()


def copy_sqlite_to(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.parent.chmod(0o755)  # As the server makes its home.
    file.touch(mode=0o600, exist_ok=False)
    file.write_bytes(_sqlite_bytes())
