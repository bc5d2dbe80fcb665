"""The dashboard of the shop's store, made without the shop's code."""

import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from starlette.testclient import TestClient

from fairlane import App
from fairlane.web import ALREADY_AUTHENTICATED, dashboard
from tests.waiting import until
from tests.web.shop import define


@pytest.fixture
def shop(app):
    return define(app)


@pytest.fixture
def bare(url, namespace):
    made = App(url, namespace=namespace)
    yield made
    made.close()


@pytest.fixture
def connect(bare):
    with ExitStack() as stack:

        def connect(auth=ALREADY_AUTHENTICATED, **options):
            site = dashboard(bare, auth=auth, **options)
            return stack.enter_context(TestClient(site, follow_redirects=False))

        yield connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def listen():
    """Serves an ASGI app on a loopback port, and returns its address."""
    running = []

    def listen(site):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(site, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        running.append((server, thread))
        until(lambda: server.started)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield listen
    for server, thread in running:
        server.should_exit = True
        thread.join(30)
        assert not thread.is_alive(), "a request outlived its client"
