"""The recipes of docs/hooks.md, taken from the page and run against the real libraries."""

import gzip
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from fairlane.testing import harness
from tests.test_docs import ROOT, files_of

RECIPES = files_of((ROOT / "docs" / "hooks.md").read_text("utf-8"))
UNDER_SENTRY = """
import fairlane
from reported import app

@app.task(name="sync", retry=fairlane.Retry(attempts=1))
def fail(): raise KeyError("sync")

@app.task(name="async", retry=fairlane.Retry(attempts=1))
async def afail(): raise KeyError("async")

@app.task(name="later")
def later(): raise fairlane.Snooze(600)
"""


def load(name):
    names = {"__name__": name}
    exec(RECIPES[f"{name}.py"], names)
    return SimpleNamespace(**names, names=names)


@pytest.fixture
def receiver():
    """Keeps what is posted to it, and answers with the statuses that it is given, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.address = [], [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_jobs_share_the_pool_which_closes_with_the_worker(postgres_server, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_server.url)
    recipe = load("pooled")
    with harness(recipe.app):
        jobs = recipe.app.enqueue_many([recipe.database_name.bind()] * 30)
        recipe.app.run(burst=True)
        assert {job.result(0) for job in jobs} == {postgres_server.url.rpartition("/")[2]}
    assert recipe.names["pool"].closed and recipe.names["pool"].get_stats()["connections_num"] <= 10


@pytest.mark.parametrize("namespace", ["default"])
def test_sentry_gets_each_failure_once_with_its_own_tags(fleet, receiver):
    fleet.write("reported.py", RECIPES["reported.py"])
    fleet.write("failing.py", UNDER_SENTRY)
    for name in ("sync", "async", "later"):
        fleet.app.enqueue(name, group=f"{name} tenant")
    dsn = f"http://key@{receiver.address}/1"
    worker = fleet.launch("--burst", app="failing", SENTRY_DSN=dsn, NO_PROXY="127.0.0.1")
    assert worker.wait(60) == 0
    bodies = [gzip.decompress(body) if head["Content-Encoding"] else body for head, body in receiver.posts]
    events = [each for body in bodies for each in map(json.loads, body.splitlines()) if "exception" in each]
    assert sorted((each["exception"]["values"][-1]["value"], each["tags"]["group"]) for each in events) == [
        ("'async'", "async tenant"),
        ("'sync'", "sync tenant"),
    ]


def test_a_webhook_follows_each_outcome_and_is_retried(receiver, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    recipe, url = load("webhooks"), f"http://{receiver.address}/"
    receiver.statuses.append(503)
    with harness(recipe.app) as h:
        recipe.start_export("sales", url)
        h.run_for(60)
        recipe.start_export("costs", url).cancel()
        h.drain()
    done = {"report": "sales", "state": "succeeded", "file": "sales.csv"}
    assert [json.loads(body) for _, body in receiver.posts] == [
        done,
        done,
        {"report": "costs", "state": "failed"},
    ]


def test_the_circuit_opens_after_five_failures_and_the_jobs_run_once_it_closes():
    recipe = load("breaker")
    service = recipe.names["call_the_service"] = Mock(side_effect=ConnectionError)
    # In the past, so that the pause cannot run out while the jobs are being counted.
    with harness(recipe.app, start=datetime.now(UTC) - timedelta(hours=1)) as h:
        jobs = recipe.app.enqueue_many(recipe.charge.bind(n) for n in range(20))
        h.run_for(10)
        assert service.call_count == 5 and jobs[-1].info().attempt == 0
        service.side_effect = None
        h.run_for(timedelta(hours=2))
        assert {job.info().state for job in jobs} == {"succeeded"} and recipe.names["failures"] == 0
