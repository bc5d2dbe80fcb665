"""examples/fastapi_documents, with its stand-in service."""

import json
import os
import shutil
import signal
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from fairlane import App
from tests.listening import client_of

PUT_OFF = """
from unittest.mock import patch
import httpx
from fairlane.testing import harness
from pipeline import app, summarise

replies = [
    httpx.Response(429, headers={"Retry-After": "60"}),
    httpx.Response(200, json={"summary": "a", "tokens": 3}),
]
with harness(app) as h, patch("httpx.AsyncHTTPTransport.handle_async_request", side_effect=replies):
    job = summarise.enqueue("a b")
    h.drain(propagate=True)
    assert app.limits.usage("summariser").paused
    h.run_for(61, propagate=True)
    assert (job.result(0), job.info().attempt) == ("a", 1)
    assert app.limits.usage("tokens", key="default").used == {"tokens": 3}
"""


@pytest.fixture
def service(fleet, copy_example):
    copy_example("fastapi_documents")
    with client_of(fleet.python("-m", "uvicorn", "summariser:api", "--port", 0)) as client:
        yield client


@pytest.fixture
def server(fleet, service):
    environment = {"SUMMARISER_URL": str(service.base_url), "DASHBOARD_TOKEN": "secret"}
    return fleet.python("-m", "uvicorn", "main:api", "--port", 0, **environment)


@pytest.fixture
def client(server):
    with client_of(server) as opened:
        yield opened


def upload(client, tenant, pages):
    reply = client.post(f"/{tenant}/documents", json={"text": "\r\n\r\n".join(pages)}).raise_for_status()
    return f"/{tenant}/documents/{reply.json()['id']}"


def events_of(client, document, **headers):
    with client.stream("GET", f"{document}/events", headers=headers) as reply:
        for field, _, value in (line.partition(": ") for line in reply.iter_lines()):
            if field == "event":
                name = value
            elif field == "data":
                yield name, json.loads(value)


def test_tenants_share_the_rate_and_each_has_its_own_budget_and_documents(client, server):
    pages = [f"page {n} has just six words" for n in range(7)]
    with closing(App(os.environ["FAIRLANE_URL"])) as app:
        app.limits.set("tokens", key="frugal", hard={"tokens": 15})
        held, document = upload(client, "frugal", pages[:2]), upload(client, "acme", pages)
        seen = []
        for name, data in events_of(client, document):
            seen.append((name, data))
            if name == "progress" and data == {"done": 7, "total": 7, "note": "waiting for approval"}:
                stranger = document.replace("acme", "frugal")
                assert client.post(f"{stranger}/approval", json={"approved": False}).status_code == 404
                assert client.post(f"{document}/approval", json={"approved": True}).status_code == 204
        summaries = [("summary", page.removesuffix(" words")) for page in pages]
        assert [each for each in seen if each[0] != "progress"] == [*summaries, ("end", "published")]
        again = events_of(client, document, **{"Last-Event-ID": "6"})
        assert [each for each in again if each[0] == "summary"] == summaries[6:]
        assert client.get("/acme/usage").json() == {"used": 7 * 11, "limit": 10_000}

        assert client.get("/frugal/usage").json() == {"used": 11, "limit": 15}
        assert app.jobs.counts(group="frugal")["ready"] == 1
        app.limits.set("tokens", key="frugal", hard={"tokens": 100})
        client.post(f"{held}/approval", json={"approved": False})
        assert list(events_of(client, held))[-1] == ("end", "turned down")

    assert client.get("/jobs/api/counts").status_code == 401
    assert (
        client.get("/jobs/api/counts", headers={"Authorization": "Bearer secret"}).json()["succeeded"] == 11
    )
    server.signal(signal.SIGINT)
    server.wait()
    assert "Application shutdown complete" in server.log


def test_a_page_that_the_service_puts_off_costs_no_attempt_and_no_tokens(fleet, copy_example):
    copy_example("fastapi_documents")
    script = fleet.python(fleet.write("put_off.py", PUT_OFF))
    assert script.wait() == 0


def test_a_browser_follows_a_document_to_its_approval(client):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto(str(client.base_url))
        page.get_by_label("Pages").fill("<b>one</b>\n\ntwo")
        page.get_by_role("button", name="Summarise").click()
        expect(page.get_by_role("listitem")).to_have_text(["<b>one</b>", "two"], timeout=30_000)
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("status")).to_have_text("published", timeout=30_000)
