"""The pages and their forms, as a browser without scripts gets them."""

import re
from html import unescape

import pytest
from pydantic import SecretStr

from fairlane import Arg, Quota
from tests.web.shop import OURS, SECTIONS, fill, on_sqlite

MARKUP = "\"'><i x={{7*7}}>/../&amp;"


def action_of(page, path):
    return unescape(re.search(rf'action="({re.escape(path)}[^"]*)"', page.text)[1])


def test_every_page_of_an_empty_store_says_what_to_do(client):
    for path in SECTIONS:
        page = client.get(path)
        assert page.status_code == 200
        assert 'class="empty"' in page.text or path == "/health"


def test_every_page_escapes_users_text_and_read_only_pages_have_no_changes(shop, connect):
    client, read_only, shown = connect(), connect(read_only=True), 0
    for path in fill(shop, MARKUP):
        page = client.get(path)
        assert page.status_code == 200, path
        assert "<i " not in page.text, path
        shown += "&lt;i x={{7*7}}&gt;" in page.text
        assert 'method="post"' not in read_only.get(path).text
    assert shown >= 15
    for path, name in (
        ("/find", "id"),
        ("/schedules/show", "name"),
        ("/jobs", "state"),
        ("/limits/show", "name"),
    ):
        assert "i x={{7*7}}&gt;" in client.get(path, params={name: MARKUP}).text
    assert "&lt;i " in client.post("/jobs/delete", params={"group": MARKUP}, headers=OURS).text


@on_sqlite
def test_no_page_or_reply_shows_a_secret(shop, client):
    options = {"metadata": {"auth_token": "hunter2", "note": "plain"}}
    jobs = [
        shop.sign_in.using(**options).enqueue("me", "hunter2", SecretStr("hunter2")),
        shop.tell.using(**options).enqueue(["https://host/?api_key=hunter2", {"password": "hunter2"}]),
        shop.charge.using(**options).enqueue("postgresql://me:hunter2@host/db refused"),
    ]
    flow = shop.app.enqueue_workflow(shop.charge.bind("postgresql://me:hunter2@host/db refused"))
    shop.app.run(burst=True)
    paths = [
        "/jobs",
        "/failures",
        "/workflows",
        f"/workflows/{flow.id}",
        *(f"/jobs/{job.id}" for job in jobs),
    ]
    for path in [*paths, *(f"/api{path}" for path in paths), f"/api/jobs/{jobs[1].id}/events?brief=true"]:
        assert "hunter2" not in client.get(path).text, path
        assert "********" in client.get(path).text, path


@on_sqlite
def test_a_bulk_change_asks_with_a_count_and_does_nothing_until_confirmed(shop, client):
    shop.app.enqueue_many(shop.charge.bind("no", kind) for kind in ["KeyError"] * 3 + ["ValueError"])
    shop.app.run(burst=True)
    ask = action_of(client.get("/failures"), "/jobs/delete?back=%2Ffailures&amp;state=failed&amp;task")
    question = client.post(ask, headers=OURS)
    assert "Delete 3 jobs?" in question.text
    assert shop.app.jobs.counts()["failed"] == 4
    assert client.post(action_of(question, "/jobs/delete"), headers=OURS).headers["location"] == "/failures"
    assert [job.error.type for job in shop.app.jobs.list()] == ["ValueError"]


@pytest.mark.parametrize("name", [" two\r\nlines\n\0", "..", "a+b%20c&d=#", "17"])
@on_sqlite
def test_a_form_changes_exactly_the_name_that_its_row_shows(shop, client, name):
    @shop.app.task(limits=[Quota("account", concurrency=1, per=Arg("id"))])
    def post(id: str) -> None: ...

    shop.app.run(burst=True)
    shop.echo.using(group=name).enqueue()
    client.post(action_of(client.get("/groups"), "/groups/pause"), headers=OURS)
    assert shop.app.groups.paused() == [name]
    shop.app.limits.pause("account", name)
    client.post(action_of(client.get("/limits"), "/limits/resume"), headers=OURS)
    assert not shop.app.limits.usage("account", name).paused


@on_sqlite
def test_numbers_are_read_as_people_type_them(shop, client):
    shop.app.run(burst=True)

    def save(text):
        typed = {"hard.tokens": text, "soft.tokens": ""}
        return client.post("/limits/set?name=llm&key=acme", data=typed, headers=OURS)

    for text, amount in {" 5,000,000 ": 5e6, "2 500": 2500, "1e4": 1e4, "+900.5": 900.5, "": 1000}.items():
        assert save(text).status_code == 303
        assert shop.app.limits.usage("llm", "acme").hard == {"tokens": amount}
    for text in ("1,5", "lots", "-1", "nan"):
        assert save(text).status_code == 400
        assert "hard" in save(text).text


@on_sqlite
def test_among_many_groups_the_busiest_come_first_and_any_key_can_be_found(shop, client):
    shop.summarise.using(group="zebra").enqueue()
    shop.app.run(burst=True)
    shop.app.enqueue_many(shop.add.using(group=f"g{n:02}").bind(n) for n in range(60))
    assert re.findall(r'data-row="([^"]*)"', client.get("/groups").text)[:2] == ["zebra", "g00"]
    assert "<strong>600</strong> of 1,000" in client.get("/limits/show?name=llm&key=zebra").text
    assert "<strong>0</strong> of 1,000" in client.get("/limits/show?name=llm&key=new").text


@on_sqlite
def test_find_takes_an_id_as_it_is_pasted(shop, client):
    job, flow = shop.echo.enqueue(), shop.app.enqueue_workflow(shop.echo.bind())
    for text in (f' "{job.id.upper()}",\n', job.id.replace("-", "")):
        assert client.get("/find", params={"id": text}).headers["location"] == f"/jobs/{job.id}"
    assert client.get("/find", params={"id": flow.id}).headers["location"] == f"/workflows/{flow.id}"
    assert "/jobs?group=acme" in client.get("/find?id=acme").text


@on_sqlite
def test_the_next_page_keeps_the_filters(shop, client):
    jobs = shop.app.enqueue_many(shop.add.using(group="a&b").bind(n) for n in range(60))
    shop.add.using(group="z").enqueue(1)
    first = client.get("/jobs?group=a%26b&task=&state=Ready")
    second = client.get(unescape(re.search(r'rel="next" href="([^"]*)"', first.text)[1]))
    assert re.findall(r'data-row="([^"]*)"', first.text + second.text) == [job.id for job in jobs]
    assert 'rel="next"' not in second.text


@on_sqlite
def test_a_secret_that_a_limit_is_counted_by_is_not_shown(shop, client):
    limits = [Quota(name, rate=1, window=3600, per=Arg(name)) for name in ("api_key", "code")]

    @shop.app.task(limits=limits)
    def call(api_key: str, code: SecretStr) -> None: ...

    secrets = ("hunter2", "hunter2", "hunter3")
    jobs = shop.app.enqueue_many(call.bind(secret, SecretStr(secret)) for secret in secrets)
    shop.app.run(burst=True)
    assert [job.info().state for job in jobs] == ["succeeded", "ready", "succeeded"]
    assert shop.app.limits.usage("api_key", "hunter2").used == {"starts": 1}
    assert shop.app.limits.usage("code", SecretStr("hunter2")).used == {"starts": 1}
    for path in ("/", "/limits", f"/jobs/{jobs[1].id}"):
        assert "hunter" not in client.get(path).text
