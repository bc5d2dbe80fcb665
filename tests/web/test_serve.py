"""`serve`, in a process of its own, and what is shipped."""

import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder

import fairlane.web
from fairlane import InvalidOption
from fairlane.web import serve
from tests.web.shop import on_sqlite

SCRIPT = """
import sys, fairlane
app = fairlane.App(sys.argv[1], namespace=sys.argv[2])
fairlane.web.serve(app, port=0, token=sys.argv[3] or None, ready=lambda url: print(url, flush=True))
print("returned")
"""


@contextmanager
def served(url, namespace, token=""):
    command = [sys.executable, "-c", SCRIPT, url, namespace, token]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


@on_sqlite
def test_without_a_token_only_loopback_hosts_are_answered(url, namespace):
    with served(url, namespace) as (process, client):
        assert client.base_url.host == "127.0.0.1"
        for host in ("localhost", "LOCALHOST:1", "127.0.0.1:8765", "[::1]:8765"):
            assert client.get("/api/counts", headers={"Host": host}).status_code == 200
        for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com:80", "localhost:x", ""):
            for path in ("/", "/api/counts", "/metrics"):
                assert client.get(path, headers={"Host": host}).status_code == 400
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("returned\n", 0)


@on_sqlite
def test_it_stops_quietly_while_a_stream_is_open(url, namespace, bare):
    job = bare.enqueue("never.run")
    with served(url, namespace, "the token") as (process, client):
        assert client.get("/api/counts").status_code == 401
        client.headers.update({"Authorization": "Bearer the token", "Host": "jobs.example.com"})
        with client.stream("GET", f"/api/jobs/{job.id}/stream") as stream:
            lines = stream.iter_lines()
            assert next(lines) == ": open"
            process.terminate()
            assert (process.stdout.read(), process.wait()) == ("returned\n", 0)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.com"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    runs = []
    monkeypatch.setattr(fairlane.web.server, "run", lambda site, host, port, ready: runs.append(host))
    for token in (None, ""):
        with pytest.raises(InvalidOption, match="token"):
            serve(fairlane.App(), host=host, token=token)
    serve(fairlane.App(), host=host, token="a token")
    assert runs == [host]


def test_a_port_that_is_taken_is_a_clear_error():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InvalidOption, match="already in use"),
    ):
        serve(fairlane.App(), port=taken.getsockname()[1])


def test_a_host_that_is_no_name_is_a_clear_error():
    with pytest.raises(InvalidOption, match="Cannot listen"):
        serve(fairlane.App(), host="\udcff", token="a token")


@pytest.mark.parametrize("library", ["starlette", "jinja2", "uvicorn"])
def test_a_missing_library_says_what_to_install(library):
    script = f"import sys, fairlane; sys.modules[{library!r}] = None; fairlane.web"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert library in error.splitlines()[-1]
    assert error.strip().endswith('pip install ".[web]"')


def test_the_wheel_holds_the_templates_and_static_files():
    root = Path(__file__).parents[2]
    shipped = {file.distribution_path for file in WheelBuilder(str(root)).recurse_included_files()}
    for folder in ("templates", "static"):
        files = {str(path.relative_to(root / "src")) for path in root.glob(f"src/fairlane/web/{folder}/*")}
        assert files
        assert files <= shipped
