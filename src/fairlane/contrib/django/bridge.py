"""Answers a Django request with an ASGI app, under WSGI and ASGI alike, streams included."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextvars import Context
from functools import cache
from typing import Any
from urllib.parse import quote

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
lazy from starlette.types import ASGIApp, Message, Scope


@cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    """Under WSGI, the loop of an async view ends with the view, and a stream must outlast it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="dashboard-loop", daemon=True).start()
    return loop


class Exchange:
    """One request. The app runs on its own loop, no more than a message ahead of the reader."""

    def __init__(self, site: ASGIApp, scope: Scope, body: bytes) -> None:
        self._loop = _loop_of(os.getpid())
        self._received: asyncio.Queue[Message] = asyncio.Queue()
        self._received.put_nowait({"type": "http.request", "body": body})
        self._sent: asyncio.Queue[Message | Exception] = asyncio.Queue(1)
        # In a context of its own, or it would take the request's thread for its own to use.
        self._serving = Context().run(asyncio.run_coroutine_threadsafe, self._serve(site, scope), self._loop)

    async def _serve(self, site: ASGIApp, scope: Scope) -> None:
        try:
            await site(scope, self._received.get, self._sent.put)
        except Exception as error:
            await self._sent.put(error)
        else:
            await self._sent.put({"type": "http.response.body"})

    async def _take(self) -> Message:
        if isinstance(message := await self._sent.get(), Exception):
            raise message
        return message

    def next(self) -> Future[Message]:
        return asyncio.run_coroutine_threadsafe(self._take(), self._loop)

    def close(self) -> None:
        self._serving.cancel()


class _Chunks:
    """No generator, as Django must be able to close it before it has begun."""

    def __init__(self, exchange: Exchange, first: bytes) -> None:
        self._exchange, self._first, self.close = exchange, first, exchange.close


class SyncChunks(_Chunks):
    def __iter__(self) -> Iterator[bytes]:
        yield self._first
        while (message := self._exchange.next().result()).get("more_body"):
            yield message.get("body", b"")
        yield message.get("body", b"")


class AsyncChunks(_Chunks):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            yield self._first
            while (message := await asyncio.wrap_future(self._exchange.next())).get("more_body"):
                yield message.get("body", b"")
            yield message.get("body", b"")
        finally:
            self.close()


def respond(site: ASGIApp, request: HttpRequest, root: str) -> HttpResponseBase:
    """`root` is the part of the request's path that the app is mounted at."""
    exchange = Exchange(site, _scope_of(request, root), request.body)
    start, first = exchange.next().result(), exchange.next().result()
    response: HttpResponseBase
    if first.get("more_body"):
        chunks = AsyncChunks if isinstance(request, ASGIRequest) else SyncChunks
        response = StreamingHttpResponse(chunks(exchange, first.get("body", b"")), status=start["status"])
    else:
        exchange.next().result()  # raises what made the app answer 500, for Django to report
        response = HttpResponse(first.get("body", b""), status=start["status"])
    del response["Content-Type"]
    for name, value in start.get("headers", ()):
        if name.lower() == b"set-cookie":
            response.cookies.load(value.decode("latin-1"))
        elif name.lower() != b"connection":  # WSGI forbids it
            response[name.decode("latin-1")] = value.decode("latin-1")
    return response


def _scope_of(request: HttpRequest, root: str) -> dict[str, Any]:
    headers = {name.lower(): value for name, value in request.headers.items()} | {"host": request.get_host()}
    query = request.META.get("QUERY_STRING", "")
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.scheme,
        "root_path": root,
        "path": request.path,
        "raw_path": quote(request.path).encode(),
        "query_string": query.encode() if isinstance(request, ASGIRequest) else query.encode("latin-1"),
        "headers": [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()],
        "client": (request.META.get("REMOTE_ADDR", ""), 0),
        "server": None,
    }
