"""The JSON API, from a store's URL alone."""

import json
import re
from pathlib import Path

import httpx
import pytest
from pydantic import SecretStr
from starlette.testclient import TestClient

from fairlane import App
from fairlane.web import ALREADY_AUTHENTICATED, api, dashboard, listings
from tests.web.shop import OURS, fill, on_sqlite

BEARER = {"Authorization": "Bearer the token"}


def post(client, path, body=None, status=200):
    reply = client.post(f"/api{path}", json={} if body is None else body)
    assert reply.status_code == status, reply.text
    return reply.json()


def get(client, path, status=200, **params):
    reply = client.get(f"/api{path}", params=params)
    assert reply.status_code == status, reply.text
    return reply.json()


def test_another_language_enqueues_signals_and_reads_results(shop, client):
    with shop.app.worker():
        shop.echo.enqueue().result(30)
        new = {"task": "shop.add", "args": [2], "kwargs": {"b": 3}, "group": "acme", "idempotency_key": 7}
        job = post(client, "/jobs", new, 201)
        assert post(client, "/jobs", new) == {"id": job["id"], "created": False}
        refused = post(client, "/jobs", new | {"on_duplicate": "no_reuse"}, 409)["error"]
        assert (refused["type"], refused["job_id"]) == ("DuplicateJob", job["id"])
        assert get(client, f"/jobs/{job['id']}/result", wait=30)["result"] == 5
        detail = get(client, f"/jobs/{job['id']}")
        assert (detail["info"]["queue"], detail["arguments"]) == ("sums", {"a": 2, "b": 3})

        asks, fails = post(
            client, "/jobs", [{"task": "shop.approve"}, {"task": "shop.charge", "args": ["no"]}], 201
        )
        assert "result" not in get(client, f"/jobs/{asks['id']}/result", 202)
        signal = {"name": "approval", "value": {"ok": True}}
        assert post(client, f"/jobs/{asks['id']}/signal", signal) == {"changed": True}
        assert get(client, f"/jobs/{asks['id']}/result", wait=30)["result"] is True
        assert post(client, f"/jobs/{asks['id']}/signal", signal, 409)["error"]["type"] == "JobFinished"
        assert (
            "ValueError: no" in get(client, f"/jobs/{fails['id']}/result", 409, wait=30)["error"]["message"]
        )
        assert get(client, f"/jobs/{fails['id']}")["info"]["history"][0]["error"]["type"] == "ValueError"


def test_every_listing_describes_the_store(shop, client):
    fill(shop)
    assert get(client, "/counts", group="acme") == shop.app.jobs.counts(group="acme")
    assert get(client, "/activity", span="day")["total"]["failed"] == 1
    assert [(each["error"], each["jobs"]) for each in get(client, "/failures")["groups"]] == [
        ("ValueError", 1)
    ]
    assert {each["reason"] for each in get(client, "/blocked")["obstacles"]} == {"paused", "no_worker"}
    assert [each["name"] for each in get(client, "/queues")["items"] if each["paused"]] == ["acme"]
    tasks = {each["name"]: each for each in get(client, "/tasks")["items"]}
    assert [each["name"] for each in tasks["shop.add"]["card"]["parameters"]] == ["a", "b"]
    for path in ("/groups", "/groups/busiest"):
        assert {each["name"] for each in get(client, path)["items"]} == {"acme", "default"}
    assert get(client, "/groups/show", name="acme")["counts"]["failed"] == 1
    assert [each["name"] for each in get(client, "/limits")["items"]] == ["llm", "stripe"]
    usage = get(client, "/limits/usage", name="llm", key="acme")
    assert usage["used"] == {"tokens": 600}
    assert get(client, "/limits/keys", name="llm")["items"] == [{"key": "acme", "usage": usage}]
    assert "02:30" in get(client, "/schedules")["items"][0]["description"]
    assert len(get(client, "/schedules/show", name="acme")["upcoming"]) == 5
    (flow,) = get(client, "/workflows")["items"]
    assert len(get(client, f"/workflows/{flow['id']}")["nodes"]) == 8, "its cleanup was not needed"
    assert get(client, "/workers") == {"items": [], "next": None}
    assert "problem" in {each["level"] for each in get(client, "/health")["items"]}
    assert client.get("/metrics").text.count("# TYPE fairlane_") > 3


def test_paging_reaches_everything_once(shop, client):
    app = shop.app
    jobs = app.enqueue_many(shop.add.using(group=f"a/{n} &é").bind(n) for n in range(5))
    flows = [app.enqueue_workflow(shop.echo.using(group="a/0 &é").bind()) for _ in range(5)]
    for n in range(5):
        app.schedules.set(f"s/{n}", shop.echo.bind(), every=60)
    for path, where, field, expected in [
        ("/jobs", {"task": "shop.add"}, "id", [job.id for job in jobs]),
        ("/groups", {}, "name", [f"a/{n} &é" for n in range(5)]),
        ("/schedules", {}, "name", [f"s/{n}" for n in range(5)]),
        ("/workflows", {}, "id", [flow.id for flow in reversed(flows)]),
    ]:
        pages = [get(client, path, limit=2, **where)]
        while pages[-1]["next"]:
            pages.append(get(client, path, limit=2, after=pages[-1]["next"], **where))
        assert [item[field] for page in pages for item in page["items"]] == expected


def test_bulk_changes_count_first_and_touch_only_what_matches(shop, client):
    app = shop.app
    app.enqueue_many(shop.charge.bind("no", kind) for kind in ["ValueError"] * 3 + ["KeyError"] * 2)
    app.run(burst=True)
    assert post(client, "/jobs/retry", {"error": "KeyError", "dry_run": True}) == {
        "count": 2,
        "is_exact": True,
    }
    assert app.jobs.counts()["failed"] == 5
    assert post(client, "/jobs/retry", {"error": "KeyError"}) == {"count": 2}
    assert post(client, "/jobs/cancel", {"all": True, "dry_run": True})["count"] == 2
    assert post(client, "/jobs/cancel", {"all": True}) == {"count": 2}
    assert post(client, "/jobs/delete", {"error": "ValueError", "dry_run": True}) == {
        "count": 5,
        "is_exact": False,
    }
    for vague in ({}, {"group": None}, {"group": []}, {"group": ""}, {"gruop": "a"}, {"all": "no"}):
        post(client, "/jobs/delete", vague, 400)
    assert client.post("/api/jobs/delete?group=other", json={"all": True}).status_code == 400
    assert post(client, "/jobs/delete", {"state": ["failed"]}) == {"count": 3}
    assert sum(app.jobs.counts().values()) == 2


def test_every_control_changes_the_store(shop, client):
    app = shop.app
    app.run(burst=True)
    job, flow = shop.echo.enqueue(), app.enqueue_workflow(shop.echo.bind())
    app.schedules.set("a/b", shop.echo.bind(), every=60)

    post(client, f"/jobs/{job.id}/reschedule", {"priority": 9, "run_at": "2100-01-01T00:00:00Z"})
    assert (job.info().priority, job.info().run_at.year) == (9, 2100)
    for path, handle in ((f"/jobs/{job.id}", job), (f"/workflows/{flow.id}", flow)):
        assert [post(client, f"{path}/cancel")["changed"] for _ in range(2)] == [True, False]
        assert handle.info().state == "cancelled"
        assert post(client, f"{path}/retry") == {"changed": True}
    post(client, f"/jobs/{job.id}/delete")
    assert get(client, f"/jobs/{job.id}", 404)["error"]["type"] == "JobNotFound"

    for verb, is_paused in (("pause", True), ("resume", False)):
        for part in ("queues", "tasks", "groups"):
            post(client, f"/{part}/{verb}", {"name": "a/b"})
            assert getattr(app, part).paused() == ["a/b"] * is_paused
        post(client, f"/schedules/{verb}", {"name": "a/b"})
        post(client, f"/limits/{verb}", {"name": "llm", "key": "a/b"})
        assert app.schedules.get("a/b").paused is app.limits.usage("llm", "a/b").paused is is_paused

    assert post(client, "/schedules/trigger", {"name": "a/b"})["id"] == app.schedules.get("a/b").last_job
    post(client, "/schedules/delete", {"name": "a/b"})
    assert app.schedules.list() == []
    post(client, "/groups/set", {"name": "a/b", "weight": 2.5, "max_backlog": 1, "concurrency": 4})
    post(client, "/groups/set", {"name": "a/b", "concurrency": None})
    assert (app.groups.get("a/b").weight, app.groups.get("a/b").concurrency) == (2.5, None)
    assert (
        post(client, "/jobs", [{"task": "shop.echo", "group": "a/b"}] * 2, 429)["error"]["type"]
        == "BacklogFull"
    )
    post(client, "/limits/set", {"name": "stripe", "rate": 5})
    assert app.limits.usage("stripe").hard == {"concurrency": 10, "starts": 5}


@on_sqlite
def test_bad_input_is_named_and_enqueues_nothing(shop, client):
    shop.app.run(burst=True)
    good = {"task": "shop.add", "args": [1]}
    for bad, status, words in [
        ({"task": "shop.ad"}, 404, 'Did you mean "shop.add"'),
        (good | {"args": ["one"]}, 400, 'Argument "a"'),
        (good | {"args": []}, 400, "'a'|\"a\""),
        (good | {"priority": 101}, 400, "priority"),
        (good | {"run_at": "2100-01-01T00:00:00"}, 400, "time zone"),
        (good | {"retry": {"attempts": 0}}, 400, "attempts"),
        (good | {"debounce": {"key": "", "wait": 1}}, 400, "empty"),
    ]:
        error = post(client, "/jobs", [good, bad], status)["error"]
        assert re.search(words, error["message"]), error
        assert error["index"] == 1
    assert "`connection`" in post(client, "/jobs", good | {"connection": 1}, 400)["error"]["message"]
    assert "10,000" in post(client, "/jobs", [good] * 10_001, 400)["error"]["message"]
    headers = {"Content-Type": "application/json; charset=utf-8"}
    for body in (b"", b"{", b'{"task": "\xff"}', b'{"task": "shop.echo", "args": ' + b"[" * 100_000):
        assert client.post("/api/jobs", content=body, headers=headers).status_code == 400
    assert sum(shop.app.jobs.counts().values()) == 0
    with_bom = json.dumps(good | {"retry": {}, "expires": 5, "requires": ["gpu"]}).encode("utf-8-sig")
    assert client.post("/api/jobs", content=with_bom, headers=headers).status_code == 201


@on_sqlite
def test_a_bad_query_is_refused_with_its_cause(client, bare):
    job = bare.enqueue("anything")
    for path, params, words in [
        ("/jobs", {"stat": "failed"}, 'Did you mean "state"'),
        ("/jobs", {"state": "faild"}, 'Did you mean "failed"'),
        ("/jobs", {"after": "nonsense"}, "earlier page"),
        ("/jobs", {"limit": "many"}, "whole number"),
        ("/workflows", {"limit": 1001}, "1,000"),
        ("/activity", {"span": "year"}, "hour"),
        ("/limits/keys", {}, "name"),
        (f"/jobs/{job.id}/result", {"wait": "nan"}, "from 0 to 60"),
        (f"/jobs/{job.id}/events", {"after": "x"}, "id of an event"),
        (f"/jobs/{job.id}/stream", {"after": "x"}, "id of an event"),
    ]:
        assert words in get(client, path, 400, **params)["error"]["message"]
    assert "UUID" in get(client, "/jobs/17", 404)["error"]["message"]


@on_sqlite
def test_results_and_events_are_uncut_and_secrets_go_only_to_the_bearer_who_asks(shop, connect):
    large = {"text": "x" * 20_000, "rows": [*range(3000)]}
    secret = {"api_key": "hunter2", "where": "redis://me:hunter2@host/0"}
    whole, named, told = (
        shop.echo.enqueue(large),
        shop.echo.enqueue(secret),
        shop.tell.enqueue([large, secret]),
    )
    typed = shop.sign_in.enqueue("me", "x", SecretStr("hunter2"))
    shop.app.run(burst=True)
    client = connect("the token")
    client.post("/login", data={"token": "the token"}, headers=OURS)
    assert get(client, f"/jobs/{whole.id}/result") == {"state": "succeeded", "result": large, "masked": False}
    events = get(client, f"/jobs/{told.id}/events")["items"]
    assert (events[0]["value"], [event["masked"] for event in events]) == (large, [False, True])
    for path in (f"{named.id}/result", f"{typed.id}/result", f"{told.id}/events", f"{told.id}/stream"):
        plain, revealed = f"/api/jobs/{path}", f"/api/jobs/{path}?reveal=true"
        assert '"masked":true' in client.get(plain, headers=BEARER).text
        assert "hunter2" not in client.get(plain, headers=BEARER).text
        assert "hunter2" in client.get(revealed, headers=BEARER).text
        assert client.get(revealed).status_code == 403
        assert connect().get(revealed, headers=BEARER).status_code == 403
        assert connect("the token", read_only=True).get(revealed, headers=BEARER).status_code == 403


def test_a_stream_is_live_and_resumes_after_the_last_event_id(shop, bare, listen):
    address = listen(dashboard(bare, auth=ALREADY_AUTHENTICATED))
    with shop.app.worker(), httpx.Client(base_url=address, trust_env=False, timeout=30) as client:
        job = shop.tell.enqueue(["one\n\nevent: end"], ["two"])
        with client.stream("GET", f"/api/jobs/{job.id}/stream") as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            lines = (line for line in stream.iter_lines() if line and not line.startswith(":"))
            assert next(lines) == "id: 1"
            assert json.loads(next(lines).removeprefix("data: "))["value"] == "one\n\nevent: end"
            page = get(client, f"/jobs/{job.id}/events", wait=30)
            assert (len(page["items"]), page["next"], page["finished"]) == (1, 1, False)
            shop.gate.set()
            rest = [*lines]
        assert rest == [
            "id: 2",
            'data: {"id":2,"attempt":1,"value":"two","masked":false}',
            "event: end",
            'data: {"state":"succeeded"}',
        ]
        resumed = client.get(f"/api/jobs/{job.id}/stream", headers={"Last-Event-ID": "1"}).text
        assert [line for line in resumed.splitlines() if line and not line.startswith(":")] == rest


@on_sqlite
def test_a_wait_ends_when_its_client_leaves(bare, listen):
    job, address = bare.enqueue("never.run"), listen(dashboard(bare, auth=ALREADY_AUTHENTICATED))
    for path in ("result?wait=60", "events?wait=60", "stream"):
        with pytest.raises(httpx.ReadTimeout):  # and `listen` fails the test if the request lingers
            httpx.get(
                f"{address}/api/jobs/{job.id}/{path}", timeout=httpx.Timeout(30, read=0.1), trust_env=False
            )


def test_a_large_workflow_is_read_only_on_request(shop, client, monkeypatch):
    monkeypatch.setattr(listings, "MOST_NODES_UNASKED", 3)
    flows = [
        shop.app.enqueue_workflow(shop.echo.bind([shop.add.bind(1).output for _ in range(n)]))
        for n in (2, 3, 2)
    ]
    assert ["nodes" in get(client, f"/workflows/{flow.id}") for flow in flows] == [True, False, True]
    assert len(get(client, f"/workflows/{flows[1].id}", full=True)["nodes"]) == 4
    assert "Draw it" in client.get(f"/workflows/{flows[1].id}").text
    assert 'class="graph"' in client.get(f"/workflows/{flows[1].id}?full=true").text


def test_a_store_that_cannot_be_used_is_an_error_and_a_finding(tmp_path):
    (tmp_path / "jobs.db").write_text("This is no database. " * 100)
    client = TestClient(dashboard(App(f"sqlite:///{tmp_path}/jobs.db"), auth=ALREADY_AUTHENTICATED))
    assert get(client, "/counts", 500)["error"]["type"] == "StoreError"
    assert "not a database" in client.get("/").text
    assert "Problem" in client.get("/health").text


def test_every_route_is_documented():
    page = (Path(__file__).parents[2] / "docs/http-api.md").read_text()
    assert [path for method, path, _ in api.ROUTES if f"`{method} {path}`" not in page] == []
