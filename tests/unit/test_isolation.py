import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import call

import pytest

from caching.previews import isolation
from tests.harness.system import alive, eventually


@pytest.fixture
def pool():
    return isolation.Pool(1, wait_seconds=0)


def test_results_errors_and_callbacks_come_through_one_child(pool):
    child = pool.call(os.getpid)
    assert pool.call(call, 3, callback=lambda number: (number, os.getpid())) == (3, os.getpid())
    with pytest.raises(ValueError, match="invalid literal"):
        pool.call(int, "x")
    assert pool.call(os.getpid) == child != os.getpid()


@pytest.mark.slow
@pytest.mark.parametrize(
    "work",
    [(bytearray, 600 * 2**20), (bytes, 100 * 2**20), (exec, "while True: pass"), (signal.pause,), (os.abort,)],
    ids=["memory", "a huge result", "CPU", "a hang", "a crash"],
)
def test_a_child_that_passes_a_limit_is_replaced(pool, monkeypatch, work):
    child = pool.call(os.getpid)
    with monkeypatch.context() as patch:
        patch.setattr(isolation, "_SILENT_SECONDS" if work == (signal.pause,) else "CPU_SECONDS", 1)
        if work != (signal.pause,):
            patch.setattr(isolation, "_SILENT_SECONDS", None)  # So that only the limit under test can end it.
        with pytest.raises(isolation.OverLimit):
            pool.call(*work)
    assert not alive(child)
    assert pool.call(abs, -1) == 1


def test_a_failed_callback_raises_its_own_error_and_frees_the_slot(pool, tmp_path):
    with pytest.raises(FileNotFoundError):
        pool.call(call, tmp_path / "missing", callback=os.stat)
    assert pool.call(abs, -1) == 1


def test_a_child_that_died_while_idle_fails_no_call(pool):
    os.kill(child := pool.call(os.getpid), signal.SIGKILL)
    eventually(lambda: not alive(child))
    assert pool.call(os.getpid) != child


def test_a_child_that_is_still_dying_fails_no_call(pool):
    os.kill(child := pool.call(os.getpid), signal.SIGKILL)
    assert pool.call(os.getpid) != child


def test_a_full_pool_refuses(pool):
    entered, leave = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as threads:
        held = threads.submit(pool.call, call, callback=lambda: (entered.set(), leave.wait()))
        try:
            eventually(entered.is_set)
            with pytest.raises(isolation.Busy):
                pool.call(abs, -1)
        finally:
            leave.set()
    assert held.result() == (None, True)
