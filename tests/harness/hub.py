"""A running `warmset-server up`, driven only through the commands and the API."""

import json
import os
import shlex
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import ClassVar

from tests.harness import migrated
from tests.harness.forks import Fork
from tests.harness.services import KEYS
from tests.harness.system import PROJECT, alive, clean_environment, descendants, eventually, find, free_port, http

BIN = Path(sys.executable).parent
_STREAMS = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
_CLIENT_MODULES = ("warmset._cli.*", "importlib.metadata", "encodings.idna", "rich.console", "rich.table", "yaml")
# The hub's own modules read the settings when they are imported, so only libraries can be imported ahead.
_SERVER_MODULES = (
    *("django.contrib.auth.hashers", "django.core.management", "django.core.wsgi", "django.db.migrations"),
    *("django.db.models", "django.forms", "django.test", "django.views.generic", "django_stubs_ext", "click"),
    *("aiohttp.web", "boto3", "celery.app.base", "celery.bin.celery", "celery.worker", "cryptography.fernet"),
    *("gunicorn.app.base", "markdown_it", "obstore", "pathspec", "prometheus_client", "psycopg"),
    *("pyarrow.compute", "pyarrow.parquet", "redis", "requests", "uvloop", "yaml"),
    *("annotated_types", "dotenv", "httptools", "nh3", "pydantic_settings", "whitenoise.middleware", "uritemplate"),
    *("django.db.backends.sqlite3.base", "django.db.backends.postgresql.base", "kombu.transport.redis"),
    *("celery.apps.worker", "celery.concurrency.prefork", "celery.worker.consumer", "celery.app.amqp"),
    *("caching.fill.*", "caching.sources.*", "caching.volume.*", "caching.store.*", "caching.manifests.*"),
)


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"


@cache
def without_root_powers():
    """A prefix for a command, so that file modes bind it as they bind any user."""
    return [find("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner"] if os.geteuid() == 0 else []


def finish(process, input=None, timeout=None):
    """Wait for a process as `subprocess.run` does, and return the same."""
    with process:
        try:
            output = process.communicate(input, timeout)
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, *output)


class Client:
    """Someone who uses a hub, through the `warmset` command and the API."""

    use_forks = False  # The tests turn it on. Benchmarks measure real starts.

    def __init__(self, settings, bin=BIN):
        self.settings = settings
        self.url = settings["WARMSET_URL"]
        self._bin = bin

    def environment(self, **extra):
        return clean_environment(**{**self.settings, **KEYS, **extra})

    def command(self, *arguments):
        return [*without_root_powers(), str(self._bin / "warmset"), *map(str, arguments)]

    def spawn(self, *arguments, env=None, **options):
        """Start the command as a shell would. `fork` is much cheaper."""
        options = {**_STREAMS, **options}
        return subprocess.Popen(self.command(*arguments), env=self.environment(**env or {}), **options)

    def fork(self, *arguments, env=None, **options):
        """Like `spawn`, in a fork of a process that has already imported the client."""
        if not self.use_forks or self._bin != BIN:
            return self.spawn(*arguments, env=env, **options)
        prefix, options = without_root_powers(), {**_STREAMS, **options}
        command = self.command(*arguments)[len(prefix) :]
        command = command[1:] if command[0] == sys.executable else command
        return Fork(command, modules=_CLIENT_MODULES, prefix=prefix, env=self.environment(**env or {}), **options)

    def cli(self, *arguments, code=0, input=None, timeout=None, **options):
        """Run the command to its end, and check its exit code."""
        options = options if input is None else {"stdin": subprocess.PIPE, **options}
        result = finish(self.fork(*arguments, **options), input, timeout)
        assert result.returncode == code, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
        assert "Traceback" not in result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def fails(self, *arguments, **options):
        """Returns the error's text."""
        result = self.cli(*arguments, code=1, **options)
        assert result.stdout == ""
        return result.stderr

    def request(self, method, route, body=None, headers=None):
        headers = {
            "Authorization": f"Bearer {self.settings['WARMSET_TOKEN']}",
            "Connection": "close",
            **(headers or {}),
        }
        body = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return http(method, f"{self.url}/api/v1/{route}", body=body, headers=headers, retries=False)

    def api(self, method, route, body=None, status=None, headers=None):
        response = self.request(method, route, body, headers)
        assert response.status == status if status else response.status < 300, (response.status, response.data)
        return response.json() if response.data else None

    def warm(self, ref, *arguments):
        return self.json("warm", ref, "--wait", *arguments)

    def paths(self, ref):
        return [row["path"] for row in self.json("files", ref)]

    def cache(self, name="local"):
        return self.api("GET", f"caches/{name}/")

    def reads_of_last_run(self):
        """Wait for the run's read figures. They may come after its end, which waits only briefly for them."""
        return eventually(lambda: self.api("GET", "runs/?limit=1")["results"][0]["reads"], "the read figures")

    def has_dataset(self, name):
        return self.request("GET", f"versions/?dataset={name}").status == 200


class Hub(Client):
    added_clusters: ClassVar = []  # By all hubs, as (hub, name).
    shared_hubs: ClassVar = []  # Their logs are checked after every test.

    def __init__(self, home, *, nfs=False, env=None, bin=BIN, from_scratch=False, real_start=False):
        """By default, it starts quickly: with a database that is already migrated, and with its libraries imported.

        `real_start` starts it as in production, with real syncs. `from_scratch` also leaves the migrations to the hub.
        """
        self.home, self._from_scratch = Path(home), from_scratch
        self.log = self.home.with_name(self.home.name + ".log")
        self.port = free_port()
        self.nfs_port = free_port() if nfs else None
        without_eatmydata = {"LD_PRELOAD": ""} if real_start or from_scratch else {}
        self.server_environment = clean_environment(**without_eatmydata, **env or {})
        self._bin, self._log_checked = bin, 0
        self._forks = self.use_forks and bin == BIN and not (real_start or from_scratch)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        database = self.home / "db.sqlite3"
        if not (self._from_scratch or database.exists() or "WARMSET_DATABASE_URL" in self.server_environment):
            migrated.copy_sqlite_to(database)
        arguments = ["up", "--home", self.home, "--port", self.port]
        arguments += ["--nfs-port", self.nfs_port] if self.nfs_port else []
        prefix = [] if self.nfs_port else without_root_powers()
        env_file = self.home / "client.env"
        before = env_file.read_text() if env_file.exists() else None
        with self.log.open("ab") as log:
            # The strictest umask shows that modes are set explicitly.
            options = {"env": self.server_environment, "umask": 0o077, "cwd": self.home.parent}
            options |= {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = self._start_server(arguments, prefix, **options)

        def written():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return (text := env_file.read_text()) != before and text
            except FileNotFoundError:
                return None

        try:
            # A new installation first compiles its bytecode. `written` notices a server that has given up.
            eventually(written, "client.env", 900)
        except AssertionError:
            self.process.terminate()  # Or it would slow down all later tests.
            raise
        return self.read_client_env()

    def _start_server(self, arguments, prefix=(), **options):
        if self._forks:
            return Fork([BIN / "warmset-server", *arguments], modules=_SERVER_MODULES, prefix=prefix, **options)
        return subprocess.Popen([*prefix, self._bin / "warmset-server", *map(str, arguments)], **options)

    @contextmanager
    def shared(self):
        """Run the hub for several tests. A traceback in its log fails the test during which it was written."""
        with self:
            Hub.shared_hubs.append(self)
            try:
                yield self
            finally:
                Hub.shared_hubs.remove(self)
        self.assert_no_new_traceback()

    def assert_no_new_traceback(self):
        """Fail if a traceback was logged since the last call."""
        with self.log.open("rb") as log:
            log.seek(self._log_checked)
            text = log.read()
        text = text[: text.rfind(b"\n") + 1]  # A line that is still being written is left for the next call.
        self._log_checked += len(text)
        assert b"Traceback" not in text, f"{self.log} has a traceback:\n{text.decode(errors='replace')[-20_000:]}"

    def read_client_env(self):
        words = shlex.split((self.home / "client.env").read_text())
        super().__init__(dict(word.split("=", 1) for word in words if word != "export"), self._bin)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(120)

    def kill(self):
        """Every process at once, with no chance to tidy up."""
        pids = [self.process.pid, *descendants(self.process.pid)]
        self.signal(pids, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not any(map(alive, pids)), "the processes to end")

    def signal(self, pids, number):
        for pid in pids:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                continue

    def pids(self, text):
        """Return the hub's processes whose name or command line holds `text`, such as "workers web"."""
        return [pid for pid, command in descendants(self.process.pid).items() if text in command]

    def add_lake(self, endpoint, bucket):
        name = unique("lake")
        keys = {"access_key_id": KEYS["AWS_ACCESS_KEY_ID"], "secret_access_key": KEYS["AWS_SECRET_ACCESS_KEY"]}
        self.api("POST", "sources/", {"name": name, "url": f"s3://{bucket}", "endpoint": endpoint, "keys": keys})
        return name

    def add_folder(self, folder):
        self.api("POST", "sources/", {"name": unique("folder"), "url": str(folder)})

    def add_cluster(self, root, capacity="10GiB", *arguments):
        """A cluster and its cache, with one name."""
        name = unique("cluster")
        self.api("POST", "clusters/", {"name": name})
        self.cli("cache", "add", name, "--cluster", name, "--root", root, "--capacity", capacity, *arguments)
        self.added_clusters.append((self, name))
        return name

    def add_team(self, cluster="local"):
        name = self.api("POST", "teams/", {"name": unique("team")})["name"]
        self.api("POST", f"clusters/{cluster}/grants/", {"team": name})
        return name

    def server(self, *arguments, code=0, **env):
        """One of the server's own commands, with this hub's settings."""
        env = self.server_environment | env
        result = finish(self._start_server([*arguments, "--home", self.home], env=env, **_STREAMS))
        assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stdout + result.stderr
        return result

    def populate_demo(self):
        script = "import pathlib, sys; from examples import demo; demo.populate(pathlib.Path(sys.argv[1]))"
        subprocess.run(
            [sys.executable, "-c", script, self.home / "demo"], cwd=PROJECT, env=self.environment(), check=True
        )

    def link_for(self, username):
        """Return a link that signs the user in as soon as a browser opens it, like the one in client.env."""
        return self.api("POST", f"users/{username}/invitation/")["invitation_url"] + "#now"

    def cookies_for(self, username):
        """Sign the user in without a browser, and return the value for a Cookie header."""
        link = self.link_for(username).removesuffix("#now")
        csrf = http("GET", link).headers["Set-Cookie"].partition(";")[0]
        reply = http("POST", link, headers={"Cookie": csrf, "X-CSRFToken": csrf.partition("=")[2]}, redirect=False)
        return "; ".join(cookie.partition(";")[0] for cookie in reply.headers.getlist("Set-Cookie"))

    def add_person(self, team, role="member"):
        name = unique("person")
        self.api("POST", "users/", {"username": name, "team": team, "role": role})
        person = Client({**self.settings, "WARMSET_TOKEN": self.api("POST", "tokens/", {"user": name})["token"]})
        person.name = name
        return person
