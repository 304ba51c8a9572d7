import gc
import os
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psycopg
import pytest
from django.conf import settings

from caching.io import disk
from caching.nfs.ganesha import why_unavailable
from examples import fashion_mnist as fashion
from tests.harness import clouds, migrated, services
from tests.harness.browser import chromium, watched_page
from tests.harness.caches import Cluster
from tests.harness.hub import Client, Hub, unique
from tests.harness.kubernetes import api_server
from tests.harness.lake import Lake
from tests.harness.system import bound_by_file_modes, memory_folder, missing, program

pytest_plugins = ["tests.harness.server_logs"]
# A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
Client.use_forks = sys.platform == "linux"
# Workers take whole files in this order. The long ones start first, so that all workers end at about the same time.
_LONGEST_FILES = {
    *("test_retries", "test_bulk_traffic", "test_hung_workers", "test_demo", "test_second_try", "test_sites"),
    *("test_deployment", "test_fuzz", "test_eviction", "test_slurm", "test_usage", "test_install"),
    *("test_routes", "test_random_histories", "test_seed_moves"),
}
_FOLDER_ORDER = ["product", "jobs", "unit"]
_FIXTURES_THAT_NEED_ROOT = {"nfs_is_possible", "folding_disk", "gluster"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"With CI=true, a skip is a failure. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _FIXTURES_THAT_NEED_ROOT.intersection(item.fixturenames):
            item.add_marker("root")
        if "lake" in item.fixturenames:
            item.add_marker("lake")
    yield  # Here `-m` selects by mark, and pytest-django sorts the tests in its own way.
    items.sort(key=_place_in_order)
    if settings.ON_POSTGRESQL:
        wanted = list(filter(_is_repeated_on_postgresql, items))
        config.hook.pytest_deselected(items=list(set(items) - set(wanted)))
        items[:] = wanted


def _place_in_order(item):
    return item.path.stem not in _LONGEST_FILES, _FOLDER_ORDER.index(item.path.parent.name), item.path


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        missing("root", "run `sudo make test`")


def pytest_collection_finish():
    """As in the server: each full garbage collection would otherwise visit every imported module's objects."""
    gc.freeze()
    gc.set_threshold(20_000)


def _is_repeated_on_postgresql(item):
    """The table of routes and further seeds of a random history would take most of the time, and hold no races."""
    seed = item.callspec.params.get("seed") if hasattr(item, "callspec") else None
    return "world" in item.fixturenames and item.path.name != "test_routes.py" and not seed


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings, request):
    if settings.ON_POSTGRESQL:
        with psycopg.connect(request.getfixturevalue("new_database")(), autocommit=True) as db:
            db.execute("ALTER SYSTEM SET fsync = off")  # Emptying the tables after each test would sync every one.
            db.execute("SELECT pg_reload_conf()")
            settings.DATABASES["default"]["PORT"] = db.info.port


@pytest.fixture(scope="session", autouse=True)
def scratch(tmp_path_factory, request):
    """Caches are read-only trees of many files. They are kept only after a failure."""
    yield tmp_path_factory.mktemp
    if not request.session.testsfailed:
        disk.remove_tree(tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def remove_caches():
    """A hub checks each cache every minute, and those of all earlier tests would keep both of two cores busy."""
    Hub.added_clusters.clear()  # What a fixture of a wider scope has added must stay.
    yield
    for hub, name in Hub.added_clusters:
        if hub.process.poll() is None:
            hub.request("DELETE", f"caches/{name}/?force=true")


@pytest.fixture(scope="session")
def minio():
    with memory_folder() as folder, services.minio(Path(folder), **services.MINIO_USES_LESS_CPU) as server:
        yield server


@pytest.fixture(scope="session")
def new_database():
    with services.postgresql(new_folder=memory_folder) as create:
        yield create


@pytest.fixture(scope="session")
def new_migrated_database(new_database):
    migrated.migrate_postgresql(template := new_database())
    return partial(new_database, template.rpartition("/")[2])


@pytest.fixture(scope="session")
def hub(scratch):
    """Embedded, with no NFS and no special rights. Tests share it, and keep apart by unique names."""
    with Hub(scratch("hub") / "home").shared() as running:
        yield running


@pytest.fixture(scope="session")
def nfs_is_possible(scratch):
    if why_not := why_unavailable(scratch("nfs")):
        missing("an NFS server", why_not)


# An idle hub still uses CPU, and few test files need these two. So they end with the file that started them.
@pytest.fixture(scope="module")
def embedded_nfs_hub(scratch, nfs_is_possible):
    with Hub(scratch("embedded") / 'a "home" with $odd\\ names', nfs=True).shared() as running:
        yield running


@pytest.fixture(scope="module")
def production_hub(scratch, new_migrated_database, minio):
    """PostgreSQL, a Celery worker on Redis, and a bucket as the store. It has NFS where that can run."""
    folder = scratch("production")
    with services.redis(folder) as broker:
        env = {
            "WARMSET_DATABASE_URL": new_migrated_database(),
            "WARMSET_BROKER_URL": broker.url,
            "WARMSET_WORKERS": "3",
            **minio.as_store(),
        }
        with Hub(folder / "home", nfs=not why_unavailable(folder), env=env).shared() as running:
            yield running


@pytest.fixture(params=["hub", "production_hub"], ids=["embedded", "production"])
def any_hub(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["embedded_nfs_hub", "production_hub"], ids=["embedded", "production"])
def any_nfs_hub(request, nfs_is_possible):
    return request.getfixturevalue(request.param)


@pytest.fixture
def own_hub_settings():
    """A test file overrides this to add variables to `own_hub`."""
    return {}


@pytest.fixture(params=["embedded", "production"])
def own_hub(request, tmp_path, own_hub_settings):
    """For tests that kill it. It gives up on a silent worker sooner than by default."""
    env = {"WARMSET_STALL_AFTER": "4s", **own_hub_settings}
    if request.param == "embedded":
        with Hub(tmp_path / "home", env=env) as hub:
            yield hub
        return
    database = request.getfixturevalue("new_migrated_database")()
    with services.redis(tmp_path) as broker:
        env |= {"WARMSET_DATABASE_URL": database, "WARMSET_BROKER_URL": broker.url}
        with Hub(tmp_path / "home", env=env) as hub:
            yield hub


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, hub):
    with watched_page(browser, hub.url) as opened:
        yield opened


@pytest.fixture
def kubernetes(tmp_path):
    with api_server(tmp_path) as pool:
        yield pool


@pytest.fixture(scope="session")
def gcs(scratch):
    with clouds.gcs(scratch("gcs")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def azure(scratch):
    with clouds.azure(scratch("azure")) as endpoint:
        yield endpoint


@pytest.fixture
def lake():
    with Lake() as scripted:
        yield scripted


@pytest.fixture
def cluster(hub, tmp_path):
    yield (cluster := Cluster(hub, tmp_path))
    hub.request("PATCH", f"caches/{cluster.name}/", {"stale_after": "14d"})  # Or maintenance would run every second.


@pytest.fixture
def as_client(monkeypatch):
    """Points the SDK, in this process and its children, at a hub and a cluster. File modes then bind even root."""

    def point(hub, cluster):
        for key, value in {**hub.settings, "WARMSET_CLUSTER": cluster}.items():
            monkeypatch.setenv(key, value)
        stack.enter_context(bound_by_file_modes())

    with ExitStack() as stack:
        yield point


@pytest.fixture
def fuse():
    if not os.access("/dev/fuse", os.W_OK):
        missing("FUSE", "install fuse3, and give this user /dev/fuse")
    program("fusermount3", "fuse3")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch: `make test` installs it")


@pytest.fixture
def name():
    return unique("default/data")


@pytest.fixture(scope="session")
def fashion_mnist():
    """The 10,000 test images of Fashion-MNIST (Zalando Research, MIT licence), as PNG files by label."""
    if not fashion.PACKAGE.is_dir():
        missing("Fashion-MNIST", "install dataset-fashion-mnist")
    return dict(fashion.images())
