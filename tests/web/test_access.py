"""Who is let in, and which changes are refused."""

import time

import pytest
from fastapi import FastAPI
from starlette.responses import RedirectResponse
from starlette.testclient import TestClient

from fairlane import InvalidOption
from fairlane.web import access, api, dashboard, forms, pages
from tests.web.shop import OURS, on_sqlite

pytestmark = on_sqlite
TOKEN = "a long token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ID = "0194f3a2-7c1e-7b50-9d44-5e0c1a2b3c4d"
GUARDED = [
    (method, path.format(id=ID))
    for method, path, _ in (*pages.ROUTES, *forms.ROUTES, *api.ROUTES)
    if path not in ("/login", "/logout")
]
CHANGES = [path for method, path in GUARDED if method == "POST"]


def test_mounting_needs_an_explicit_auth(bare):
    with pytest.raises(TypeError, match="auth"):
        dashboard(bare)
    for auth in (None, False, True, "", " \n", "naïve", b"bytes"):
        with pytest.raises(InvalidOption, match="token"):
            dashboard(bare, auth=auth)


def test_no_route_answers_without_the_token(connect):
    client = connect(TOKEN)
    for method, path in GUARDED:
        reply = client.request(method, path, headers=OURS | {"Authorization": "Bearer another"}, json={})
        if path.startswith(("/api/", "/metrics")):
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path
        else:
            assert reply.headers["location"].startswith("/login?"), path


def test_a_token_that_was_read_with_its_line_end_works(connect):
    assert connect(f"{TOKEN}\n").get("/api/counts", headers=BEARER).status_code == 200


def test_signing_in_gives_a_session_that_hides_the_token_and_ends(connect, monkeypatch):
    client = connect(TOKEN)
    login = client.get("/jobs?state=failed").headers["location"]
    assert "sqlite" not in client.get(login).text
    assert client.post(login, data={"token": "wröng"}, headers=OURS).status_code == 403
    assert not client.cookies

    reply = client.post(login, data={"token": f" {TOKEN} "}, headers=OURS)
    assert reply.headers["location"] == "/jobs?state=failed"
    assert "HttpOnly" in reply.headers["set-cookie"]
    assert "token" not in reply.headers["set-cookie"]
    assert client.get("/jobs").status_code == 200

    with monkeypatch.context() as patch:
        later = time.time() + access.SESSION_SECONDS + 1
        patch.setattr(access, "time", type("Clock", (), {"time": lambda: later}))
        assert client.get("/api/counts").status_code == 401
    client.post("/logout", headers=OURS)
    assert client.get("/api/counts").status_code == 401


def test_a_session_cannot_be_lengthened_or_used_with_another_token(connect):
    token = access.Token(TOKEN)
    end, signature = token.new_session().split(".")
    for value, status in {
        f"{end}.{signature}": 200,
        f"{int(end) + 1}.{signature}": 401,
        access.Token("another").new_session(): 401,
        TOKEN.replace(" ", ""): 401,
    }.items():
        reply = connect(TOKEN).get("/api/counts", headers={"Cookie": f"{token.cookie}={value}"})
        assert reply.status_code == status


@pytest.mark.parametrize("back", ["//example.com", "/\\example.com", "https://example.com", "/\t/x", "/../x"])
def test_a_form_never_sends_the_browser_out_of_the_dashboard(client, back):
    reply = client.post("/queues/pause", params={"name": "mail", "back": back}, headers=OURS)
    assert reply.headers["location"] == "/"


async def is_admin_async(request):
    return is_admin(request)


def is_admin(request):
    return request.headers.get("x-user") == "admin"


@pytest.mark.parametrize("auth", [is_admin, is_admin_async, lambda request: is_admin_async(request)])
def test_a_function_decides_who_is_let_in(connect, auth):
    client = connect(auth)
    assert client.get("/", headers={"x-user": "admin"}).status_code == 200
    refused = client.get("/", headers={"x-user": "guest"})
    assert refused.status_code == 403
    assert "sqlite" not in refused.text


def test_a_function_may_answer_with_its_own_login_page(connect):
    reply = connect(lambda request: RedirectResponse("/accounts/login")).get("/")
    assert reply.headers["location"] == "/accounts/login"


def test_a_function_that_returns_some_other_true_thing_lets_nobody_in(connect):
    with pytest.raises(TypeError, match="must return True, False or a Response, not str"):
        connect(lambda request: "forbidden").get("/")


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://testserver"},
        {"Origin": "http://testserver.example.com"},
        {"Origin": "http://testserver:81"},
        {"Origin": "null"},
    ],
)
def test_no_change_can_come_from_another_site(client, headers):
    for path in [*CHANGES, "/login", "/logout"]:
        assert client.post(path, headers=headers, json={"name": "mail"}).status_code == 403, path


def test_a_form_must_show_where_it_came_from_and_the_api_takes_only_json(client, bare):
    assert client.post("/queues/pause?name=mail").status_code == 403
    as_text = client.post(
        "/api/queues/pause", content='{"name": "mail"}', headers={"Content-Type": "text/plain"}
    )
    assert as_text.status_code == 415
    assert client.get("/queues/pause?name=mail", headers=OURS).status_code == 405
    assert bare.queues.paused() == []
    assert client.post("/queues/pause?name=mail", headers={"Origin": "http://testserver"}).status_code == 303
    assert bare.queues.paused() == ["mail"]


def test_read_only_refuses_every_change_and_still_signs_in(connect):
    client = connect(TOKEN, read_only=True)
    assert client.post("/login", data={"token": TOKEN}, headers=OURS).status_code == 303
    assert client.get("/api/").json()["read_only"] is True
    for path in CHANGES:
        reply = client.post(path, headers=OURS | {"Accept": "application/json"}, json={"all": True})
        assert (reply.status_code, reply.json()["error"]["type"]) == (403, "ReadOnly"), path


def test_a_body_past_the_limit_is_refused_whether_or_not_its_length_is_declared(connect, bare):
    client, headers = connect(max_body=100), {"Content-Type": "application/json"}
    body = b'{"task": "anything"}'.ljust(100)
    for content in (body + b" ", iter([body, b" "])):
        reply = client.post("/api/jobs", content=content, headers=headers)
        assert (reply.status_code, reply.json()["error"]["message"]) == (
            413,
            "A request's body may take 100 bytes.",
        )
    assert client.post("/login", content=body + b" ", headers=OURS).status_code == 413
    assert sum(bare.jobs.counts().values()) == 0
    assert client.post("/api/jobs", content=body, headers=headers).status_code == 201


@pytest.mark.parametrize("path", ["/", "/api/counts", "/nothing", "/static/frame.css", "/static/nothing"])
def test_every_reply_has_a_strict_content_security_policy(client, path):
    headers = client.get(path).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"


def test_a_mounted_dashboard_keeps_its_redirects_and_cookie_under_its_path(bare):
    host = FastAPI()
    host.mount("/ops/my jobs", dashboard(bare, auth=TOKEN))
    client = TestClient(host, base_url="https://testserver")
    login = client.get("/ops/my jobs/queues")
    assert login.url.raw_path == b"/ops/my%20jobs/login?back=%2Fqueues"
    page = client.post(login.url, data={"token": TOKEN}, headers=OURS)
    assert page.url.path == "/ops/my jobs/queues"
    assert "Path=/ops/my%20jobs; SameSite=lax; Secure" in page.history[0].headers["set-cookie"]
    assert '"/ops/my%20jobs/static/frame.css"' in client.get("/ops/my jobs/static/nothing").text
