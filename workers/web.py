import os
import threading
import time
import warnings
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from gunicorn import util
from gunicorn.app.base import BaseApplication

from hub.actions import leases
from hub.api.problems import problem
from workers.loop import outlasting_the_database
from workers.network import bracketed


class _Server(BaseApplication):
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        warnings.filterwarnings("ignore", message="No directory at")
        application = get_wsgi_application()
        _ = get_resolver().url_patterns  # Import the views once, before the fork, and not on a first request.
        connection.close()
        return application


def serve(host: str, port: int) -> None:
    options = {
        "bind": f"{bracketed(host)}:{port}",
        "workers": min(max(os.cpu_count() or 1, 2), 4),
        "worker_class": "gthread",
        "threads": 8,
        "preload_app": True,
        "keepalive": 30,
        "graceful_timeout": 3,
        "timeout": 120,
        "limit_request_line": 8190,  # Two paths of 1,024 bytes, escaped, fit in a query.
        "post_worker_init": _watch_leases,
        "loglevel": "warning",
        "control_socket_disable": True,
    }
    util.write_error = _write_problem
    _Server(options).run()


def _write_problem(client: Any, status: int, reason: str, message: str) -> None:
    """For what never reaches Django, such as an address that is too long. gunicorn's own answer is HTML."""
    code = {414: "too_large", 431: "too_large", 500: "internal_error"}.get(status, "bad_request")
    reply = problem(status, code, f"The request was refused: {message or reason}.")
    reply["Connection"], reply["Content-Length"] = "close", len(reply.content)
    util.write_nonblock(client, f"HTTP/1.1 {status} {reason}\r\n".encode() + reply.serialize())


def _watch_leases(worker: Any) -> None:
    """Leases expire from here, not from the scheduler, so that none can while heartbeats cannot be taken."""

    def watch() -> None:
        just_started = True
        while True:
            with outlasting_the_database():
                leases.watch(just_started=just_started)
                just_started = False
                time.sleep(1)

    threading.Thread(target=watch, name="leases", daemon=True).start()
