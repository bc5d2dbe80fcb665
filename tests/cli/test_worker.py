"""`fairlane worker`: how it finds the app, and what it says about mistakes."""

import socket

import pytest

SHOP = """
from tests.journal import fleet_app
app = fleet_app()

@app.task
def send(): return "sent"
"""
TWO_APPS = SHOP.replace("app =", "spare = fleet_app()\nmail =").replace("@app", "@mail")


def refusal(fleet, *arguments, **environment):
    process = fleet.command("worker", *arguments, **environment)
    assert process.wait() in (1, 2)
    assert "Traceback" not in process.log
    return process.log


@pytest.mark.parametrize(
    ("source", "arguments", "environment"),
    [
        (SHOP, ["shop"], {}),
        (TWO_APPS, ["shop:mail"], {}),
        (SHOP, ["shop.py"], {}),
        (TWO_APPS, ["./shop.py:mail"], {}),
        (SHOP, [], {"FAIRLANE_APP": "shop"}),
    ],
    ids=["module", "module:attribute", "file.py", "file.py:attribute", "FAIRLANE_APP"],
)
def test_the_app_is_found_from_the_current_folder(fleet, source, arguments, environment):
    fleet.write("shop.py", source)
    job = fleet.app.enqueue("shop.send")
    # The installed command, unlike `python -m`, does not begin with the current folder on its path.
    assert fleet.python("-P", "-m", "fairlane", "worker", *arguments, "--burst", **environment).wait() == 0
    assert job.result(0) == "sent"


def test_filters_choose_which_jobs_it_takes(fleet):
    echo = fleet.tasks.echo.using(queue="mail", group="acme")
    taken = [echo.enqueue(1), echo.using(queue="post").enqueue(1), echo.using(requires="gpu").enqueue(1)]
    for options in ({"queue": "other"}, {"group": "other"}, {"requires": "tpu"}):
        echo.using(**options).enqueue(1)
    fleet.tasks.complain.using(queue="mail", group="acme").enqueue("another task")
    filters = f"--queue mail --queue post --group acme --capability gpu --task {fleet.tasks.echo.name}"
    assert fleet.launch("--burst", *filters.split()).wait() == 0
    assert [job.result(0) for job in taken] == [1, 1, 1]
    assert fleet.app.jobs.counts()["ready"] == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shop --task shop.sned", 'Unknown task "shop.sned". Did you mean "shop.send"?'),
        ("", "Missing argument"),
        ("shpo", 'There is no module "shpo"'),
        ("shpo.py", 'There is no file "shpo.py"'),
        ("shop:ap", 'has no App named "ap". Did you mean "app"?'),
        (".shop", "is not the name of a module"),
        ("json", '"json" has no App'),
        ("two", "several apps (mail, spare)"),
        ("shop --thread 2", "--threads"),
        ("shop --threads 0", "threads must be"),
        ("shop --processes many", '--processes must be a whole number or "auto", not "many"'),
        ("shop --lease 0", "lease must be"),
        ("shop --grace -1", "grace must be"),
        ("shop --scheduler fiar", 'Did you mean "fair"?'),
        ("shop --processes 0 --max-memory 100", "needs processes=1 or more"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(fleet, arguments, message):
    fleet.write("shop.py", SHOP)
    fleet.write("two.py", TWO_APPS)
    assert message in refusal(fleet, *arguments.split())


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://ada:secret@127.0.0.1/jobs", "mysql"),
        ("jobs.db", "sqlite:///"),
        ("sqlite:///shop.py", "shop.py"),
    ],
)
def test_a_bad_url_gets_a_message_and_no_traceback(fleet, url, message):
    fleet.write("shop.py", SHOP)
    log = refusal(fleet, "shop", FAIRLANE_URL=url)
    assert message in log and "secret" not in log


@pytest.mark.parametrize("scheme", ["postgresql", "redis"])
def test_a_store_that_cannot_be_reached_is_named_without_its_password(fleet, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        log = refusal(
            fleet, "tests.worker.tasks", FAIRLANE_URL=f"{scheme}://ada:secret@{address}/0?timeout=1"
        )
    assert address in log and "secret" not in log


def test_an_error_in_the_apps_own_code_keeps_its_traceback(fleet):
    fleet.write("shop.py", "import not_installed")
    worker = fleet.launch(app="shop")
    assert worker.wait() == 1
    assert 'shop.py", line 1' in worker.log and "No module named 'not_installed'" in worker.log
