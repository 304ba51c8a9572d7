"""A TCP relay in front of a real server, which records the requests that pass and can cut them off."""

import asyncio
import re
import threading
from collections import Counter
from urllib.parse import unquote


class Tap:
    def __init__(self, port):
        self._target = port
        self.requests = []  # (method, path with its query)
        self.unanswered = []  # The requests on which the server closed the connection without a reply.
        self.uploaded_bytes = 0
        self.upload_limit = None  # Past it, every connection is dropped.
        self.on_request = lambda: None  # Called before each request is passed on.

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", 0, backlog=512))
        self.endpoint = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        async def close():
            self._server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def clear(self):
        self.requests.clear()
        self.unanswered.clear()

    def keys_read(self):
        """Return the key of each request for an object, without the bucket.

        A request is left out if it crossed the server's closing of an idle connection. The server never read it.
        """
        received = (Counter(self.requests) - Counter(self.unanswered)).elements()
        keys = (unquote(path.partition("?")[0][1:].partition("/")[2]) for _, path in received)
        return [key for key in keys if key]

    async def _relay(self, client_reader, client_writer):
        writers, waiting = [client_writer], []
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._target)
            writers.append(writer)
            await asyncio.gather(
                self._pump(client_reader, writer, waiting, True), self._pump(reader, client_writer, waiting, False)
            )
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            for each in writers:
                each.close()

    async def _pump(self, reader, writer, waiting, upward):
        try:
            while data := await reader.read(2**16):
                if upward:
                    if self.upload_limit is not None and self.uploaded_bytes > self.upload_limit:
                        break
                    self.uploaded_bytes += len(data)
                    if line := re.match(rb"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP/", data):
                        self.requests.append((line[1].decode(), line[2].decode()))
                        waiting.append(self.requests[-1])
                        self.on_request()
                else:
                    waiting.clear()
                writer.write(data)
                await writer.drain()
        finally:
            if not upward:
                self.unanswered += waiting
            waiting.clear()
            writer.close()
