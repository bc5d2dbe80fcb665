"""The dashboard behind Django's login, on real WSGI and ASGI servers."""

import json
import re
import threading

import pytest

import fairlane
from tests.listening import client_of

SERVERS = {
    "wsgi": ["-m", "django", "runserver", "127.0.0.1:0", "--noreload"],
    "asgi": ["-m", "uvicorn", "--factory", "django.core.asgi:get_asgi_application", "--port", 0],
}
LOG_IN = """
import json
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

call_command("migrate", run_syncdb=True, verbosity=0)
cookies = {}
for name in ("staff", "customer", "former"):
    client, user = Client(), User.objects.create(username=name, is_staff=name != "customer")
    client.force_login(user)
    cookies[name] = {"Cookie": "sessionid=" + client.cookies["sessionid"].value}
User.objects.filter(username="former").update(is_active=False)
print(json.dumps(cookies))
"""
ROOT = "/staff/jobs"


@pytest.mark.parametrize("server", SERVERS)
def test_staff_alone_can_read_change_and_follow_jobs(project, database, namespace, server):
    # The jobs are in Django's SQLite file, where a request's transaction would block the dashboard.
    database["ATOMIC_REQUESTS"] = True
    logging_in = project.manage("shell", "-v", 0, "-c", LOG_IN)
    assert logging_in.wait() == 0
    who = json.loads(logging_in.log)
    app, go_on = fairlane.App(f"sqlite:///{database['NAME']}", namespace=namespace), threading.Event()

    @app.task(name="talk")
    def talk():
        fairlane.current().emit("first")
        go_on.wait(30)
        fairlane.current().emit("second")

    spare, job = talk.using(delay=600, group="a&b é").enqueue(), talk.enqueue()
    cancel, own_page = f"/jobs/{spare.id}/cancel", {"Sec-Fetch-Site": "same-origin"}
    with client_of(project.with_settings(*SERVERS[server])) as client:
        for path in ("/", "/api/counts", "/static/logo.svg"):
            for stranger in ({}, who["former"]):
                login = client.get(ROOT + path, headers=stranger).headers["Location"]
                assert login == f"/accounts/login/?next={ROOT}{path}"
            assert client.get(ROOT + path, headers=who["customer"]).status_code == 403
        assert client.get("/look/", headers=who["customer"]).status_code == 200
        assert client.post(f"/look{cancel}", headers=who["customer"] | own_page).status_code == 403

        client.headers.update(who["staff"])
        page = client.get(f"{ROOT}/jobs", params={"group": "a&b é"})
        assert f"{ROOT}/jobs/{spare.id}" in page.text and job.id not in page.text
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        style = client.get(re.search(rf'"({ROOT}/static/[^"]+\.css[^"]*)"', page.text)[1])
        assert style.headers["Content-Type"].startswith("text/css") and "{" in style.text
        assert client.get(style.url, headers={"If-None-Match": style.headers["ETag"]}).status_code == 304
        assert client.get(f"{ROOT}/no%0Asuch").status_code == 404

        assert client.post(ROOT + cancel, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert spare.info().state == "scheduled"
        client.post(f"{ROOT}/api{cancel}", json={}).raise_for_status()
        assert spare.info().state == "cancelled"

        with app.worker(), client.stream("GET", f"{ROOT}/api/jobs/{job.id}/stream") as stream:
            lines = stream.iter_lines()
            assert any('"first"' in line for line in lines) and job.info().state == "running"
            go_on.set()
            assert any('"second"' in line for line in lines) and "event: end" in list(lines)
    app.close()


def test_a_mistake_in_allow_lets_nobody_in(project):
    project.run_inside("access.py")
