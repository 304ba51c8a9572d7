"""The web server: gunicorn supervises a few processes, and each serves requests from an event loop."""

import asyncio
import gc
import os
import sys
import warnings
from functools import cache
from typing import Any

import uvloop
from django.apps import apps
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from workers import address
from workers.network import bracketed, loopback_for
from workers.serving import lease_watch
from workers.serving.connections import Server
from workers.serving.gateway import Gateway

_GRACE_SECONDS = 3


class _GunicornApplication(BaseApplication):
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        loaded = application()
        connection.close()
        gc.freeze()  # Otherwise a collection in a web process would copy the pages that it shares with the others.
        return loaded


@cache
def application() -> Any:
    """Return Django's WSGI application, with its views imported, so that processes forked later share them."""
    warnings.filterwarnings("ignore", message="No directory at")
    loaded = get_wsgi_application()
    # Django would otherwise compute these in each process, on first use.
    _ = get_resolver().reverse_dict
    for model in apps.get_models():
        model._meta.get_fields()
    return loaded


class WebProcess(Worker):
    """One web process. gunicorn starts it, and replaces it if it dies or its event loop hangs."""

    def run(self) -> None:
        # A heartbeat's thread releases the GIL at each query. It must get it back quickly from a busy thread, such as
        # one that computes a diff.
        sys.setswitchinterval(0.001)
        uvloop.run(self._serve())

    async def _serve(self) -> None:
        loop, heartbeats = asyncio.get_running_loop(), lease_watch.Heartbeats()
        server = Server(Gateway(self.wsgi, heartbeats), settings.WARMSET.client_timeout_seconds)
        listeners = [await loop.create_server(server, sock=s.sock, backlog=self.cfg.backlog) for s in self.sockets]
        watching = asyncio.create_task(lease_watch.watch(heartbeats))
        while self.alive and self.ppid == os.getppid():
            self.notify()
            if (await asyncio.wait([watching], timeout=0.2))[0]:
                # The task ends only by an exception. Raise it, so that gunicorn replaces this process.
                watching.result()
        watching.cancel()
        for listener in listeners:
            listener.close()
        server.pre_shutdown()
        await server.shutdown(_GRACE_SECONDS - 0.5)


def serve(host: str, port: int) -> None:
    options = {
        "bind": f"{bracketed(host)}:{port}",
        "workers": min(max(os.cpu_count() or 1, 2), 4),
        "worker_class": f"{__name__}.WebProcess",
        "preload_app": True,
        "graceful_timeout": _GRACE_SECONDS,
        "timeout": 120,
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: address.record(f"http://{bracketed(loopback_for(host))}:{port}"),
    }
    _GunicornApplication(options).run()
