"""A source's keys: where they go, their end, and the key that guards them."""

import subprocess
import sys

from cryptography.fernet import Fernet

from tests.harness.hub import Hub, unique
from tests.harness.lake import Lake
from tests.harness.system import PROJECT, clean_environment

KEYS = {"access_key_id": "an-id", "secret_access_key": "a-secret", "session_token": "a-session-token"}


def test_a_redirect_takes_no_credentials_to_another_host(hub, site, lake, name):
    lake.put({"a": b"a"})
    hub.api("POST", "sources/", {"name": unique("lake"), "url": lake.url(), "endpoint": lake.endpoint, "keys": KEYS})
    hub.cli("import", name, lake.url())
    assert "a-session-token" in str(lake.headers), "the search looks in the right place"
    with Lake() as other:
        lake.redirect_to = other.endpoint.replace("127.0.0.1", "localhost")
        hub.fails("import", name, lake.url())
        site.fails("warm", name, "--wait")
        assert not any(secret in str(other.headers) for secret in KEYS.values())


def test_expired_keys_name_their_source(hub, site, lake, name):
    source = hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"a": b"a"})
    hub.cli("import", name, lake.url())
    lake.on_list, lake.on_read = (
        lambda page: (400, "ExpiredToken"),
        lambda read: setattr(read, "refuse", (400, "ExpiredToken")),
    )
    for error in (
        hub.fails("import", name, lake.url()),
        site.fails("warm", name, "--wait"),
        hub.fails("source", "test", source),
    ):
        assert f"Source {source} has keys that have expired" in error


def test_rotating_the_key_while_the_hub_runs(tmp_path, lake):
    with Hub(tmp_path / "home", env={"WARMSET_WORKERS": "1"}) as hub:
        source, file = hub.add_lake(lake.endpoint, lake.bucket), hub.home / "encryption.key"
        (first,) = file.read_text().split()
        assert "newest key: 1." in hub.server("rotate-key").stdout
        hub.cli("source", "test", source)
        assert "cannot be decrypted" in hub.server("rotate-key", code=1, WARMSET_ENCRYPTION_KEYS=first).stderr

        new = Fernet.generate_key().decode()
        keys = ",".join([new, *file.read_text().split()])
        assert "remove the others" in hub.server("rotate-key", WARMSET_ENCRYPTION_KEYS=keys).stdout
        file.write_text(new)
        hub.cli("source", "test", source)


def test_production_settings_pass_djangos_deployment_check(tmp_path):
    settings = {
        "HOME": tmp_path,
        "PUBLIC_URL": "https://warmset.example.com",
        "SECRET_KEY": Fernet.generate_key().decode() * 2,
        "ENCRYPTION_KEYS": Fernet.generate_key().decode(),
    }
    environment = clean_environment(**{f"WARMSET_{name}": value for name, value in settings.items()})
    command = [sys.executable, PROJECT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    assert "no issues (0 silenced)" in subprocess.check_output(command, env=environment, text=True)
