"""examples/django_shop, as its README runs it."""

import json

import pytest

from tests.listening import client_of
from tests.waiting import until


@pytest.fixture
def manage(fleet, copy_example):
    copy_example("django_shop")
    return lambda *arguments: fleet.python(
        "manage.py", *arguments, FAIRLANE_URL="", DJANGO_SUPERUSER_PASSWORD="secret"
    )


def submit(client, path, **fields):
    client.get(path)
    return client.post(path, data={"csrfmiddlewaretoken": client.cookies["csrftoken"], **fields})


def test_its_own_tests_pass(manage):
    tests = manage("test")
    assert tests.wait() == 0 and "Ran 3 tests" in tests.log


def test_an_order_gets_its_receipt_and_staff_see_the_job(manage):
    assert manage("migrate").wait() == 0
    admin = manage("createsuperuser", "--no-input", "--username", "ada", "--email", "ada@example.com")
    worker = manage("fairlane", "worker")
    with client_of(manage("runserver", "127.0.0.1:0", "--noreload"), follow_redirects=True) as client:
        assert "acme: " in submit(client, "/", store="acme", item="anvil", quantity=2).text
        until(lambda: "2 x anvil" in client.get("/").text, 60)
        login = client.get("/jobs/jobs").url
        assert login.path == "/admin/login/" and admin.wait() == 0
        assert "shop.tasks.write_receipt" in submit(client, login, username="ada", password="secret").text
    assert worker.stop() == 0
    listing = manage("fairlane", "jobs", "list", "--group", "acme", "--json")
    assert listing.wait() == 0 and "shop.tasks.write_receipt" in json.dumps(json.loads(listing.log))
