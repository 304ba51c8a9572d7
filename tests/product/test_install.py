"""What a new user does: install the two distributions, or run `make run`."""

import shutil
import signal
import subprocess
import zipfile

import pytest

from tests.harness.hub import Hub
from tests.harness.system import PROJECT, clean_environment, free_port, http, program, read_tree, write_tree


def uv(*arguments):
    subprocess.run([PROJECT / "scripts/uv", "--quiet", *arguments], check=True, cwd="/")


@pytest.fixture(scope="module")
def clone(scratch):
    """The working tree as a fresh repository, with nothing that git ignores."""
    git, folder = program("git", "git"), scratch("a clone")
    listed = subprocess.check_output([git, "ls-files", "-coz", "--exclude-standard"], cwd=PROJECT, text=True)
    for path in filter(lambda path: (PROJECT / path).is_file(), listed.split("\0")):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(PROJECT / path, folder / path)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        subprocess.run([git, *step], cwd=folder, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheels", "git"])
def test_both_distributions_run_the_main_job_outside_the_checkout(clone, tmp_path, minio, source):
    if source == "wheels":
        for project in (clone, clone / "client"):
            uv("build", project, "--out-dir", tmp_path / "dist")  # By way of the sdist.
        packages = [next(tmp_path.glob(f"dist/{name}-*.whl")) for name in ("warmset_server", "warmset")]
        assert all(any(n.endswith("/LICENSE") for n in zipfile.ZipFile(wheel).namelist()) for wheel in packages)
    else:
        packages = [f"git+{clone.as_uri()}", f"git+{clone.as_uri()}#subdirectory=client"]
    for environment, package in zip(("server", "client"), packages, strict=True):
        uv("venv", "--python", PROJECT / ".venv/bin/python", tmp_path / environment)
        uv("pip", "install", "--python", tmp_path / environment, "-c", PROJECT / "requirements/run.lock", package)
    assert not list(tmp_path.glob("client/lib/*/site-packages/django"))
    (tmp_path / "server/bin/warmset").symlink_to(tmp_path / "client/bin/warmset")

    bucket = minio.new_bucket()
    minio.put(bucket, {"pets/cat": b"meow"})
    with Hub(tmp_path / "home", env={"WARMSET_WORKERS": "1"}, bin=tmp_path / "server/bin", from_scratch=True) as hub:
        hub.cli("source", "add", "lake", f"s3://{bucket}", "--endpoint", minio.endpoint)
        hub.cli("import", "default/pets", f"s3://{bucket}/pets")
        assert (
            hub.cli("run", "--data", "a=default/pets", "--", "sh", "-c", 'cat "$WARMSET_DATA_A/cat"').stdout == "meow"
        )
        for path in ("/sign-in/", "/static/base.css", "/api/v1/docs/"):
            assert http("GET", hub.url + path).status == 200


def make_run(clone, *arguments):
    """Returns what it printed, and the output of the command that it suggests."""
    command = [program("make", "make"), "run", f"PORT={free_port()}", *arguments]
    environment = {k: v for k, v in clean_environment().items() if not k.startswith(("MAKE", "MFLAGS"))}
    with subprocess.Popen(command, cwd=clone, env=environment, stdout=subprocess.PIPE, text=True) as make:
        try:
            lines = []
            while (line := make.stdout.readline()) and "Ctrl-C" not in line:
                lines.append(line.rstrip())
            said = dict(map(str.strip, line.split(":", 1)) for line in lines if ": " in line)
            assert http("GET", said["Sign in"]).status == 200, "a link that is not valid gives 403"
            return said, subprocess.check_output(lines[-2], shell=True, cwd="/", env=environment, text=True)
        finally:
            make.send_signal(signal.SIGTERM)


@pytest.mark.slow
def test_make_run(clone, tmp_path):
    said, listing = make_run(clone)
    assert said["default/digits@v1"].startswith("1,798 files")
    assert said["default/digits@v2"].endswith(" B."), "the second version fetches only its one small file"
    assert len(read_tree(said["Cached at"])) == 1799
    assert set("0123456789") < set(listing.split())
    assert ("Over NFS" in said) != ("No NFS" in said)

    own = write_tree(tmp_path / "my photos", {"cat.jpg": b"meow"})
    said, listing = make_run(clone, f"DATA={own}")
    assert (sorted(listing.split()), read_tree(own)) == (["NOTE.txt", "cat.jpg"], {"cat.jpg": b"meow"})


def test_the_lock_files_name_no_package_index():
    locks = list(PROJECT.glob("requirements/*.lock"))
    assert len(locks) == len(list(PROJECT.glob("requirements/*.in"))) > 1
    assert not any("://" in lock.read_text() for lock in locks)
