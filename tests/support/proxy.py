"""A proxy on loopback that stands between imgattr and MinIO, records requests, and injects faults."""

import asyncio
import re
import threading
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_REQUEST = re.compile(rb"(GET|PUT|HEAD|POST|DELETE) (/\S*) HTTP/1\.1\r\n")


class Request(NamedTuple):
    method: str
    path: str
    query: str


def refusal(status, code):
    body = f"<Error><Code>{code}</Code><Message>injected</Message></Error>"
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()


def once(proxy, matches, action):
    """Do something just before the first matching request is served."""
    pending = [action]

    def rule(request):
        if matches(request) and pending:
            return pending.pop()()

    proxy.rule = rule
    return pending


class Proxy:
    """`rule(request)` may block, and returns what to do.

    None forwards. Bytes are the answer. "drop" closes the connection, "stall" never answers, "cut" breaks the answer
    off, "drip" sends its body a byte at a time, and "lose" forwards the request and drops the answer.
    """

    def __init__(self, target):
        self.requests, self.rule, self.delay = [], None, 0
        self.heads, self.received = {}, 0
        self._port, self._loop = urlsplit(target).port, asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, limit=2**20))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)

    def image_reads(self):
        return sorted(
            r.path.partition("/images/")[2] for r in self.requests if r.method == "GET" and "/images/" in r.path
        )

    def writes(self):
        return [request for request in self.requests if request.method not in ("GET", "HEAD")]

    async def _serve(self, client_in, client_out):
        server_in, server_out = await asyncio.open_connection("127.0.0.1", self._port, limit=2**20)
        action = None

        async def answers():
            with suppress(OSError):
                while (chunk := await server_in.read(2**20)) and not (action == "lose" and b" 100 " not in chunk[:16]):
                    self.received += len(chunk)
                    while action == "drip" and chunk:
                        sent = chunk.find(b"\r\n\r\n") + 4 if chunk.startswith(b"HTTP/") else 1
                        client_out.write(chunk[:sent])
                        chunk = chunk[sent:]
                        await asyncio.sleep(0.2)
                    client_out.write(chunk[:-20] if action == "cut" else chunk)
                    await client_out.drain()
                    if action == "cut":
                        break
            client_out.close()

        answering = asyncio.ensure_future(answers())
        with suppress(OSError):
            while chunk := await client_in.read(2**20):
                if match := _REQUEST.match(chunk):
                    path, _, query = match[2].decode().partition("?")
                    self.requests.append(request := Request(match[1].decode(), unquote(path), unquote(query)))
                    self.heads[request] = chunk.partition(b"\r\n\r\n")[0]
                    action = await asyncio.to_thread(self.rule, request) if self.rule else None
                    if isinstance(action, bytes):
                        client_out.write(action)
                    if action == "drop":
                        break
                    await asyncio.sleep(self.delay)
                if action != "stall" and not isinstance(action, bytes):
                    server_out.write(chunk)
        answering.cancel()
        server_out.close()
        client_out.close()
