"""A worker that hangs is replaced, and its work goes on."""

import signal

import pytest

from tests.harness import services
from tests.harness.hub import Hub
from tests.harness.system import alive, eventually, read_tree, write_tree

# Loaded by every process of the server. It makes one step hang, as a fault in warmset or a dead mount would.
HOOK = """
import ctypes, os, threading
from hub.actions.fills import planning

def hang_once(*_, original=planning.write_plan):
    try:
        os.close(os.open(os.environ["HANG_FLAG"], os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return original(*_)
    open(os.environ["HANG_FLAG"], "w").write(str(os.getpid()))
    exec(os.environ["HANG"])

planning.write_plan = hang_once
"""
SITECUSTOMIZE = """
import django

def setup(*arguments, original=django.setup, **options):
    original(*arguments, **options)
    import hook

django.setup = setup
"""
HANGS = {
    "blocked": "threading.Event().wait()",
    "holding the interpreter": "while True: ctypes.PyDLL(None).sleep(3600)",  # Calls through PyDLL keep the GIL.
    "stopped": f"os.kill(os.getpid(), {int(signal.SIGSTOP)})",
}


@pytest.fixture(params=["embedded", "production"])
def settings_of_mode(request, tmp_path):
    if request.param == "embedded":
        yield {}
        return
    with services.redis(tmp_path) as broker:
        yield {
            "WARMSET_DATABASE_URL": request.getfixturevalue("new_migrated_database")(),
            "WARMSET_BROKER_URL": broker.url,
        }


@pytest.fixture(scope="module")
def hooks(scratch):
    """One folder for all cases, since each PYTHONPATH needs a fork server of its own."""
    return write_tree(scratch("hooks"), {"hook.py": HOOK.encode(), "sitecustomize.py": SITECUSTOMIZE.encode()})


@pytest.mark.slow
@pytest.mark.parametrize("hang", HANGS)
def test_the_only_worker_hangs(settings_of_mode, hooks, tmp_path, hang):
    flag = tmp_path / "hung"
    limits = {"WARMSET_WORKERS": "1", "WARMSET_STALL_AFTER": "4s", "WARMSET_HANG_AFTER": "15s"}
    hanging = {"PYTHONPATH": hooks, "HANG_FLAG": flag, "HANG": HANGS[hang]}
    with Hub(tmp_path / "home", env={**settings_of_mode, **limits, **hanging}) as hub:
        hub.cli("push", "default/data", write_tree(tmp_path / "data", {"a": b"a"}))
        assert read_tree(hub.warm("default/data")["path"]) == {"a": b"a"}
        eventually(lambda: not alive(int(flag.read_text())), "the hung process to be gone")
    assert hang == "stopped" or "in hang_once" in hub.log.read_text(), "the log says where it hung"


def test_a_fill_that_is_only_slow_is_left_alone(lake, tmp_path):
    with Hub(tmp_path / "home", env={"WARMSET_HANG_AFTER": "8s"}) as hub:
        hub.cli("source", "set", hub.add_lake(lake.endpoint, lake.bucket), "--bandwidth", "50kB/s")
        lake.put(files := {"a": bytes(700_000), "b": b"b" * 700_000}, "d/")
        hub.cli("import", "default/data", lake.url("d"))
        assert read_tree(hub.warm("default/data")["path"]) == files
    assert "made no progress" not in hub.log.read_text()
