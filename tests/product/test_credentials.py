"""A source's keys: where they go, their end, and the key that guards them."""

import json
import subprocess
import sys

import pytest
from cryptography.fernet import Fernet

from tests.harness.hub import Hub, unique
from tests.harness.lake import Lake
from tests.harness.services import ACCESS_KEY, SECRET_KEY
from tests.harness.services import KEYS as KEY_VARIABLES
from tests.harness.system import PROJECT, clean_environment, write_tree

KEYS = {"access_key_id": "an-id", "secret_access_key": "a-secret", "session_token": "a-session-token"}


def test_a_redirect_takes_no_credentials_to_another_host(hub, cluster, lake, name):
    lake.put({"a": b"a"})
    hub.api("POST", "sources/", {"name": unique("lake"), "url": lake.url(), "endpoint": lake.endpoint, "keys": KEYS})
    hub.cli("import", name, lake.url())
    assert "a-session-token" in str(lake.headers), "the search looks in the right place"
    with Lake() as other:
        lake.redirect_to = other.endpoint.replace("127.0.0.1", "localhost")
        hub.fails("import", name, lake.url())
        cluster.fails("warm", name, "--wait")
        assert not any(secret in str(other.headers) for secret in KEYS.values())


def test_expired_keys_name_their_source(hub, cluster, lake, name):
    source = hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"a": b"a"})
    hub.cli("import", name, lake.url())
    lake.on_list, lake.on_read = (
        lambda page: (400, "ExpiredToken"),
        lambda read: setattr(read, "refuse", (400, "ExpiredToken")),
    )
    for error in (
        hub.fails("import", name, lake.url()),
        cluster.fails("warm", name, "--wait"),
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


@pytest.mark.parametrize("how", ["default", "AWS_PROFILE", "--profile"])
def test_keys_region_and_endpoint_from_an_aws_profile(hub, minio, name, tmp_path, how):
    minio.put(bucket := minio.new_bucket(), {"a": b"a"})
    profile = "default" if how == "default" else "work"
    config = f"[{'profile ' * (how != 'default')}{profile}]\r\n"
    config += f"region = us-east-1\r\ns3 =\r\n  endpoint_url = {minio.endpoint}\r\n"
    keys = f"\ufeff# Mine\n[{profile}]\naws_access_key_id={ACCESS_KEY}\nAWS_SECRET_ACCESS_KEY = {SECRET_KEY}\n"
    write_tree(tmp_path / ".aws", {"config": config.encode(), "credentials": keys.encode()})
    env = {"HOME": tmp_path, **dict.fromkeys([*KEY_VARIABLES, "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], "")}
    env |= {"default": {}, "AWS_PROFILE": {"AWS_PROFILE": "work"}, "--profile": {"AWS_ACCESS_KEY_ID": "another"}}[how]
    added = hub.cli("source", "add", unique("lake"), f"s3://{bucket}", *[how, "work"] * (how == "--profile"), env=env)
    assert added.stderr == f"Using the AWS profile {profile!r}.\n"
    assert hub.json("import", name, f"s3://{bucket}")["files"] == 1
    assert f"Your profiles are: {profile}." in hub.fails(
        "source", "add", "x", f"s3://{bucket}", "--profile", "typo", env=env
    )


def test_temporary_keys_are_warned_of_with_their_end(hub, lake, tmp_path):
    printed = {"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "secret", "SessionToken": "token"}
    (tmp_path / "keys.json").write_text(json.dumps(printed | {"Expiration": "2099-01-02T03:04:00Z"}))
    (tmp_path / "config").write_text(f"[profile sso]\ncredential_process = cat {tmp_path}/keys.json\n")
    source, flags = unique("lake"), ["--endpoint", lake.endpoint, "--profile", "sso"]
    warning = hub.cli("source", "add", source, lake.url(), *flags, env={"AWS_CONFIG_FILE": tmp_path / "config"}).stderr
    assert "on 2099-01-02 at 03:04 UTC" in warning and "--credentials ambient" in warning
    assert "WARNING  keys: The keys are temporary" in hub.cli("source", "test", source).stdout
    replace = ["source", "set", source, "--credentials", "env"]
    assert "a time that they do not state" in hub.cli(*replace, env={"AWS_SESSION_TOKEN": "token"}).stderr
    assert (hub.cli(*replace).stderr, hub.json(*replace)["keys_expire_at"]) == ("", None)
    azure = ["source", "add", unique("az"), f"az://{unique('c')}", "--endpoint", f"{lake.endpoint}/account"]
    assert (
        "ended on 2020-01-02"
        in hub.cli(*azure, env={"AZURE_STORAGE_SAS_TOKEN": "?se=2020-01-02T03%3A04Z&sig=a"}).stderr
    )
