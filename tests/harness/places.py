"""One place of each kind for the conformance suite. Each is a context manager that is given pytest's `request`."""

import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote

import urllib3
from azure.storage.blob import ContainerClient

from tests.harness.clouds import ACCOUNT, ACCOUNT_KEY
from tests.harness.hub import unique
from tests.harness.model_hub import TOKEN, ModelHub
from tests.harness.system import free_port, http, program, serving, write_tree


@dataclass
class Place:
    url: str
    write: Callable  # Is given a path, and its bytes or None.
    flags: list = field(default_factory=list)  # For `source add`.
    keys: dict = field(default_factory=dict)
    wrong_keys: dict | None = None
    keeps_history: bool = False
    list_file: object = None  # For a place that cannot be listed.
    paths: set = field(default_factory=set)

    def put(self, files):
        for path, data in files.items():
            self.write(path, data)
            self.paths.discard(path) if data is None else self.paths.add(path)

    def register(self, hub, keys=None):
        hub.cli("source", "add", name := unique("source"), self.url, *self.flags, env=keys or self.keys)
        return name

    def under(self, prefix):
        """The arguments with which to import it."""
        if not self.list_file:
            return [f"{self.url}/{prefix}"]
        inside = [path for path in self.paths if path.startswith(prefix.rstrip("/") + "/")] or [f"{prefix}/a"]
        self.list_file.write_text("\n".join(f"{self.url}/{quote(path)}" for path in inside))
        return [f"{self.url}/{prefix}", "--list", self.list_file]


@contextmanager
def s3(request, bucket=None):
    minio = request.getfixturevalue("minio")
    bucket = minio.client.create_bucket(Bucket=bucket) and bucket if bucket else minio.new_bucket(versioned=True)

    def write(path, data):
        minio.client.delete_object(Bucket=bucket, Key=path) if data is None else minio.put(bucket, {path: data})

    wrong = {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    yield Place(
        f"s3://{bucket}", write, keys={"AWS_ENDPOINT_URL": minio.endpoint}, wrong_keys=wrong, keeps_history=True
    )


@contextmanager
def folder(request):
    top, times = write_tree(request.getfixturevalue("tmp_path") / unique("place"), {}), itertools.count(10**9, 10)

    def write(path, data):
        if data is None:
            (top / path).unlink()
        else:  # A web server tells changes by the second.
            os.utime(write_tree(top, {path: data}) / path, (moment := next(times), moment))

    yield Place(str(top), write)


@contextmanager
def gcs(request, bucket=None):
    endpoint, bucket = request.getfixturevalue("gcs"), bucket or unique("bucket")
    assert http("POST", f"{endpoint}/storage/v1/b?project=test", json={"name": bucket}).status == 200

    def write(path, data):
        if data is None:
            reply = http("DELETE", f"{endpoint}/storage/v1/b/{bucket}/o/{quote(path, safe='')}")
        else:
            start = f"{endpoint}/upload/storage/v1/b/{bucket}/o?uploadType=multipart"
            parts = [("", (None, json.dumps({"name": path}), "application/json")), ("", (None, data, "a/b"))]
            body, kind = urllib3.encode_multipart_formdata(parts)
            reply = http("POST", start, body=body, headers={"Content-Type": kind.replace("form-data", "related")})
        assert reply.status < 300

    yield Place(f"gs://{bucket}", write, ["--credentials", "anonymous"], {"STORAGE_EMULATOR_HOST": endpoint})


@contextmanager
def azure(request, container=None):
    endpoint, container = request.getfixturevalue("azure"), container or unique("container")
    text = f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};BlobEndpoint={endpoint}"
    with ContainerClient.from_connection_string(text, container) as client:
        client.create_container()

        def write(path, data):
            client.delete_blob(path) if data is None else client.upload_blob(path, data, overwrite=True)

        keys, wrong = (
            {"AZURE_STORAGE_CONNECTION_STRING": t} for t in (text, text.replace(ACCOUNT_KEY, "d3Jvbmcta2V5"))
        )
        yield Place(f"az://{container}", write, keys=keys, wrong_keys=wrong)


@contextmanager
def hugging_face(request, repository=None):
    with ModelHub() as server:
        server.private.add(repository := repository or f"datasets/{unique('owner')}/data")
        keys = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN}
        place = Place(f"hf://{repository}", lambda path, data: server.commit(repository, {path: data}), keys=keys)
        place.flags, place.wrong_keys, place.keeps_history = ["--credentials", "env"], {"HF_TOKEN": "wrong-token"}, True
        place.server = server
        yield place


@contextmanager
def _web(request, command):
    port, tmp_path = free_port(), request.getfixturevalue("tmp_path")
    with folder(request) as files, serving(command(port), tmp_path / "web.log", port=port, cwd=files.url):
        yield Place(f"http://127.0.0.1:{port}", files.write, list_file=tmp_path / "list.txt")


def busybox_httpd(request):
    """It has ranges and ETags."""
    return _web(request, lambda port: [program("busybox", "busybox-static"), "httpd", "-f", "-p", f"127.0.0.1:{port}"])


def python_httpd(request):
    """It has neither."""
    return _web(request, lambda port: [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port])


ALL = [s3, folder, gcs, azure, hugging_face, busybox_httpd, python_httpd]
