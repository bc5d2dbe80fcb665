"""A loopback proxy before the run's own server, with a port for each seat, that can spoil its connections."""

import asyncio
import socket
import struct
import threading
from collections import defaultdict
from contextlib import contextmanager

from tests.servers import HOST


class Route:
    """One seat's connections, and the faults that are now on them."""

    def __init__(self):
        self.ends = set()
        self.faults = []


class End(asyncio.Protocol):
    """One of the two sockets of a connection. What it receives is sent on by its peer, in order."""

    def __init__(self, route, *, is_server):
        self._route, self._is_server = route, is_server
        self.peer = self.transport = None
        self.silent = False
        self.arrived = asyncio.Queue()

    def connection_made(self, transport):
        self.transport = transport
        self._route.ends.add(self)

    def data_received(self, data):
        faults = dict(self._route.faults)
        # Bytes are missing from then on, so the connection never speaks again.
        self.silent |= "drop" in faults
        if self._is_server and "lose replies" in faults:
            self.reset()
        elif not self.silent:
            self._queue(data, faults.get("delay", 0))

    def connection_lost(self, error):
        self._route.ends.discard(self)
        if not (self.silent and self._is_server):
            self._queue(None, 0)

    def reset(self):
        for end in (self, self.peer):
            if end and end.transport and not end.transport.is_closing():
                raw = end.transport.get_extra_info("socket")
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.transport.abort()

    async def forward(self):
        """A delayed request still reaches the server after its client has given up on it."""
        loop, out = asyncio.get_running_loop(), self.peer.transport
        while True:
            due, data = await self.arrived.get()
            if due > loop.time():
                await asyncio.sleep(due - loop.time())
            if data is None or out.is_closing():
                return out.close()
            out.write(data)

    def _queue(self, data, delay):
        self.arrived.put_nowait((asyncio.get_running_loop().time() + delay, data))


class Proxy:
    def __init__(self, server_port):
        self._server_port = server_port
        self._routes = defaultdict(Route)
        self._listeners, self._tasks = [], set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def open(self, seat):
        """Returns the seat's port."""
        route = self._routes[seat]
        self._listeners.append(self._run(self._loop.create_server(lambda: self._accept(route), HOST, 0)))
        return self._listeners[-1].sockets[0].getsockname()[1]

    def reset(self, seats):
        self._run(self._reset(seats))

    @contextmanager
    def spoiling(self, seats, how, seconds=0):
        """`how` is "drop", "lose replies", or "delay" by `seconds` each way."""
        for seat in seats:
            self._routes[seat].faults.append((how, seconds))
        try:
            yield
        finally:
            for seat in seats:
                self._routes[seat].faults.remove((how, seconds))

    def has_silenced(self, seat):
        return any(end.silent for end in list(self._routes[seat].ends))

    def close(self):
        self._run(self._shut())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _accept(self, route):
        client = End(route, is_server=False)
        self._tasks.add(task := self._loop.create_task(self._relay(route, client)))
        task.add_done_callback(self._tasks.discard)
        return client

    async def _relay(self, route, client):
        server = End(route, is_server=True)
        client.peer, server.peer = server, client
        try:
            await self._loop.create_connection(lambda: server, HOST, self._server_port)
        except OSError:
            await asyncio.sleep(0)  # the client's transport is made next
            client.reset()
        else:
            await asyncio.gather(client.forward(), server.forward())

    async def _reset(self, seats):
        for end in [end for seat in seats for end in self._routes[seat].ends]:
            end.reset()

    async def _shut(self):
        for listener in self._listeners:
            listener.close()
        await self._reset(self._routes)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
