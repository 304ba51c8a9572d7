"""Settings for the tests that run Django in their own process."""

import atexit
import os
import tempfile

from caching.io import disk
from hub import config
from tests.harness.system import clean_environment

_home = tempfile.mkdtemp(prefix="warmset-tests-")
atexit.register(disk.remove_tree, _home)
_environment = clean_environment(WARMSET_HOME=_home)
ON_POSTGRESQL = os.environ.get("TEST_ON_POSTGRESQL") == "1"
if ON_POSTGRESQL:  # conftest.py starts the server, and fills in its port.
    _environment["WARMSET_DATABASE_URL"] = "postgresql://warmset@127.0.0.1:1/postgres"
os.environ.clear()
os.environ.update(_environment)
config.create_keys(os.environ)

from hub.settings import *  # noqa: E402, F403
from hub.settings import DATABASES  # noqa: E402

if not ON_POSTGRESQL:
    # The database is a file, since a slice's heartbeat comes from another thread. It need not survive a power cut.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"] |= {
        "init_command": "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF",
        "cached_statements": 4096,
    }

WHITENOISE_AUTOREFRESH = True  # Otherwise each test client would index all static files.
