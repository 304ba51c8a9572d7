"""A scripted S3 server, for the faults and odd keys that a real one will not produce."""

import hashlib
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote

from tests.harness.hub import unique


@dataclass
class Object:
    data: bytes
    etag: str
    archived: bool = False
    version: str = "null"
    storage_class: str = "STANDARD"


@dataclass
class Read:
    """One request for an object. A script may change how it is answered."""

    key: str
    start: int
    number: int  # Among the requests for this key, from 1.
    by_version: bool
    refuse: tuple[int, str] | None = None
    cut_after: int | None = None
    stall: tuple[int, threading.Event] | None = None  # Send this many bytes, and the rest once the event is set.
    ignore_range: bool = False
    ignore_if_match: bool = False


@dataclass
class Lake:
    bucket: str = field(default_factory=lambda: unique("bucket"))
    objects: dict = field(default_factory=dict)
    reads: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    redirect_to: str = ""
    sent_bytes: int = 0
    expired_keys: set = field(default_factory=set)  # Access key ids.
    down: bool = False
    requester_pays: bool = False
    page_size: int = 1000
    lists_versions: bool = False
    lists_backwards: bool = False
    empty_pages: bool = False

    def on_read(self, read):
        """Replace it to script a fault."""

    def on_list(self, page):
        """Replace it to return (status, code) for a page."""

    def __enter__(self):
        self.lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.lake = self
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, prefix=""):
        return f"s3://{self.bucket}/{prefix}"

    def put(self, files, prefix="", **facts):
        for path, data in files.items():
            self.objects[prefix + path] = Object(data, **{"etag": hashlib.md5(data).hexdigest(), **facts})

    def reads_of(self, key):
        return [read for read in self.reads if read.key == key]

    def after(self, sent_bytes, event):
        """Call `event` once, when that much has been sent."""
        events = [event]

        def on_read(read):
            with self.lock:
                if self.sent_bytes >= sent_bytes and events:
                    events.pop()()

        self.on_read = on_read

    def refusal(self, headers):
        key = re.search(r"Credential=([^/]+)/", headers.get("Authorization", ""))
        if key and key[1] in self.expired_keys:
            return 400, "ExpiredToken"
        if self.requester_pays and "x-amz-request-payer" not in headers.get("Authorization", ""):
            return 403, "AccessDenied", "Access Denied"
        return (503, "ServiceUnavailable") if self.down else None

    def stall_after(self, size):
        """Make every reply stop after this many bytes. Returns an event that lets them go on."""
        release = threading.Event()
        self.on_read = lambda read: setattr(read, "stall", (size, release))
        return release

    def hold(self, when):
        """Make the reads that `when` picks hang. Returns an event for "one has arrived", and one that frees them."""
        arrived, release = threading.Event(), threading.Event()

        def on_read(read):
            if when(read) and not release.is_set():
                arrived.set()
                release.wait(120)

        self.on_read = on_read
        return arrived, release


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients hang up when a test kills them."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.lake = self.server.lake
        path, _, query = self.path.partition("?")
        key = unquote(path[1:].partition("/")[2])
        query = dict(parse_qsl(query, keep_blank_values=True))
        self.lake.headers.append(dict(self.headers))
        with suppress(ConnectionError):
            if self.lake.redirect_to:
                self._send(307, b"", {"Location": self.lake.redirect_to + self.path})
                return
            self._get(key, query) if key else self._list(query)

    def _list(self, query):
        versions = "versions" in query
        if versions and not self.lake.lists_versions:
            return self._refuse(403, "AccessDenied")
        page = int(query.get("continuation-token") or query.get("key-marker") or 0)
        if refusal := self.lake.on_list(page) or self.lake.refusal(self.headers):
            return self._refuse(*refusal)
        keys = sorted(
            (k for k in self.lake.objects if k.startswith(query["prefix"])), reverse=self.lake.lists_backwards
        )
        pages = [keys[at : at + self.lake.page_size] for at in range(0, len(keys), self.lake.page_size)] or [[]]
        if self.lake.empty_pages:
            pages = [part for full in pages for part in ([], full)]
        root, item, marker = (
            ("ListVersionsResult", "Version", "NextKeyMarker")
            if versions
            else ("ListBucketResult", "Contents", "NextContinuationToken")
        )
        body = f"<EncodingType>url</EncodingType><IsTruncated>{str(page + 1 < len(pages)).lower()}</IsTruncated>"
        body += f"<{marker}>{page + 1}</{marker}>"
        for key in pages[page]:
            found = self.lake.objects[key]
            body += f'<{item}><Key>{quote(key)}</Key><Size>{len(found.data)}</Size><ETag>"{found.etag}"</ETag>'
            body += f"<VersionId>{found.version}</VersionId><IsLatest>true</IsLatest>"
            body += f"<StorageClass>{'GLACIER' if found.archived else found.storage_class}</StorageClass></{item}>"
        return self._send(200, f"<{root}>{body}</{root}>".encode())

    def _get(self, key, query):
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        with self.lake.lock:
            read = Read(key, int(span[1]) if span else 0, len(self.lake.reads_of(key)) + 1, "versionId" in query)
            self.lake.reads.append(read)
        self.lake.on_read(read)
        found, read.refuse = self.lake.objects.get(key), read.refuse or self.lake.refusal(self.headers)
        if read.refuse or not found:
            return self._refuse(*read.refuse or (404, "NoSuchKey"))
        if found.archived:
            return self._refuse(403, "InvalidObjectState")
        if not read.ignore_if_match and self.headers.get("If-Match") not in (None, f'"{found.etag}"'):
            return self._refuse(412, "PreconditionFailed")
        status, data = 200, found.data
        headers = {"ETag": f'"{found.etag}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if span and not read.ignore_range:
            status, data = 206, data[read.start : int(span[2]) + 1]
            headers["Content-Range"] = f"bytes {read.start}-{read.start + len(data) - 1}/{len(found.data)}"
        with self.lake.lock:
            self.lake.sent_bytes += len(data[: read.cut_after])
        return self._send(status, data, headers, read.cut_after, read.stall)

    def _refuse(self, status, code, message="Scripted"):
        self._send(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())

    def _send(self, status, body, headers=None, cut_after=None, stall=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if stall:
            self.wfile.write(body[: stall[0]])
            stall[1].wait(120)
        self.wfile.write(body[stall[0] if stall else 0 : cut_after])
        self.close_connection = cut_after is not None
