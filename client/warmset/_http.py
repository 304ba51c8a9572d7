import json
import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3

from warmset import _settings
from warmset._errors import Unreachable, WarmsetError
from warmset._processes import PerProcess

PATIENCE = 3.0  # Seconds for which a request is tried again.
PATIENCE_WHILE_WAITING = 300.0  # Once work is under way, it is worth sitting out a restart of the hub.
_PATIENCE_WHILE_BUSY = 3600.0  # A hub that says when to come back is alive, and others' transfers can take long.
_SEND_BYTES = 2**18

log = logging.getLogger("warmset")


class _Busy(Unreachable):
    retry_after = 1.0


class Hub:
    """The REST API. Threads and forked processes may share one."""

    def __init__(self, settings: _settings.Settings | None = None) -> None:
        self.settings = settings or _settings.load()
        self._pool = PerProcess(partial(pool_for, self.settings.url))
        self._said_busy = False

    def get(self, route: str, *, patience: float = PATIENCE, **query: Any) -> Any:
        fields = {name: value for name, value in query.items() if value is not None}
        return self.send(
            "GET", f"{route}?{urlencode(fields, errors='replace')}" if fields else route, patience=patience
        )

    def post(self, route: str, *, patience: float = PATIENCE, **fields: Any) -> Any:
        return self.send("POST", route, fields, patience=patience)

    def rows(self, route: str, *, limit: int = 1000, **query: Any) -> Iterator[Any]:
        """Every page of a list."""
        while True:
            page = self.get(route, limit=limit, **query)
            yield from page["results"]
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def send(
        self,
        method: str,
        route: str,
        body: Any = None,
        *,
        patience: float = PATIENCE,
        go_on: Callable[[], None] = lambda: None,
    ) -> Any:
        """`body` is bytes, or goes as JSON. Trying again is safe, since every try has the same Idempotency-Key.

        A hub with no room for a transfer is waited for much longer than `patience`. `go_on` ends that by raising.
        """
        headers = {"Authorization": f"Bearer {self.settings.token}", "Accept": "application/json"}
        if method == "POST":
            headers["Idempotency-Key"] = os.urandom(16).hex()
        if body is not None:
            headers["Content-Type"] = "application/octet-stream" if isinstance(body, bytes) else "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        deadline, pause, began = None, 0.1, time.monotonic()
        while True:
            try:
                return self._request(method, route, body, headers)
            except _Busy as busy:
                if time.monotonic() - began > _PATIENCE_WHILE_BUSY:
                    raise Unreachable(str(busy), busy.code) from None
                if not self._said_busy:
                    self._said_busy = True
                    log.warning("warmset: the hub is busy. Waiting for room.")
                deadline = None
                # The system's randomness, so that a training script's seeded sequence is left alone.
                time.sleep(busy.retry_after * random.SystemRandom().uniform(1, 1.5))
                go_on()
            except Unreachable:
                deadline = deadline or time.monotonic() + patience
                if time.monotonic() + pause > deadline:
                    raise
                time.sleep(pause)
                pause = min(2 * pause, 2)

    def _request(self, method: str, route: str, body: bytes | None, headers: dict[str, str]) -> Any:
        url = self.settings.url
        content: Any = body
        if body and len(body) > _SEND_BYTES:  # The time-out is for each piece, so a slow link can carry a large body.
            content = (body[start : start + _SEND_BYTES] for start in range(0, len(body), _SEND_BYTES))
            headers = {**headers, "Content-Length": str(len(body))}
        try:
            response = self._pool.get().request(
                method, f"{url}/api/v1/{route}", body=content, headers=headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error.__cause__, "strerror", None) or error
            detail = f"The hub at {url} cannot be reached ({cause}). Check that it is running, and WARMSET_URL."
            raise Unreachable(detail, "unreachable") from None
        if response.status == 204:
            return None
        if response.status == 200 and response.headers.get("Content-Type") == "application/octet-stream":
            return response.data
        failure = Unreachable if response.status >= 500 or response.status == 429 else WarmsetError
        try:
            reply = json.loads(response.data)
            if response.status < 300:
                return reply
            if reply["code"] == "busy":
                busy = _Busy(reply["detail"], reply["code"])
                busy.retry_after = min(max(float(reply["retry_after"]), 0.1), 60)
                raise busy
            raise failure(reply["detail"], reply["code"])
        except (ValueError, KeyError, TypeError):
            moved = f" It points to {response.headers['Location']}." if "Location" in response.headers else ""
            detail = f"{url} answered {response.status}, and not as a warmset hub does.{moved} Check WARMSET_URL."
            raise failure(detail, "unreachable") from None


def pool_for(url: str, connections: int = 8) -> urllib3.PoolManager:
    options: dict[str, Any] = {
        "maxsize": connections,
        "retries": False,
        "timeout": urllib3.Timeout(connect=10, read=120),
    }
    if any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ):
        from urllib.request import getproxies, proxy_bypass

        parts = urlsplit(url)
        proxy = getproxies().get(parts.scheme)
        if proxy and parts.hostname not in ("127.0.0.1", "localhost", "::1") and not proxy_bypass(parts.netloc):
            address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            headers = urllib3.make_headers(proxy_basic_auth=address.auth) if address.auth else None
            return urllib3.ProxyManager(address.url, proxy_headers=headers, **options)
    return urllib3.PoolManager(**options)
