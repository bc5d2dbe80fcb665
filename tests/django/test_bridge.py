"""Running an ASGI app for a Django request."""

import asyncio
import threading

import pytest

from fairlane.contrib.django.bridge import AsyncChunks, Exchange, SyncChunks


@pytest.mark.parametrize("chunks", [SyncChunks, AsyncChunks])
def test_a_stream_that_is_closed_unread_stops_the_app(chunks):
    stopped = threading.Event()

    async def endless(scope, receive, send):
        try:
            await send({"type": "http.response.start", "status": 200})
            await asyncio.Event().wait()
        finally:
            stopped.set()

    exchange = Exchange(endless, {}, b"")
    assert exchange.next().result(30)["status"] == 200
    chunks(exchange, b"").close()
    assert stopped.wait(30)


def test_the_apps_error_reaches_django():
    async def broken(scope, receive, send):
        raise KeyError("broken")

    with pytest.raises(KeyError, match="broken"):
        Exchange(broken, {}, b"").next().result(30)
