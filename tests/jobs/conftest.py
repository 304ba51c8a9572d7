import pytest

from caching import disk
from tests.harness.world import World


@pytest.fixture
def world(transactional_db, tmp_path, monkeypatch, settings):
    monkeypatch.setattr("hub.jobs.attempt.HEARTBEAT_SECONDS", 3600)  # A paused worker sends none.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The real one is slow by design.
    yield World(tmp_path)
    disk.remove_tree(settings.WARMSET.store_url)
