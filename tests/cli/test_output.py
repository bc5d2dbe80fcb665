"""What every command shares: finding the store, and output for terminals, pipes and shells."""

import json
import re
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from fairlane import Retry
from tests import servers
from tests.cli.terminal import on_terminal
from tests.waiting import until

HOSTILE = "[red]x[/bold]\x1b]0;title\x07\x9b2J\u202e\nFORGED"


@pytest.fixture
def target(url, namespace):
    return "--url", url, "--namespace", namespace


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])
def test_status_says_what_is_stuck_and_why(cli, app):
    assert "There are no queues yet" in cli("status")
    app.task(lambda: 1 / 0, name="divide", retry=Retry(attempts=1)).enqueue()
    app.run(burst=True)
    app.enqueue("send", queue="mail")
    app.queues.pause("mail")
    text, data = cli("status"), cli.json("status")
    assert (
        "1 ready, 1 failed" in text and 'The queue "mail" is paused.' in text and "ZeroDivisionError" in text
    )
    assert (data["counts"], data["last_hour"]["failed"]) == (app.jobs.counts(), 1)


def test_users_text_is_printed_as_text(cli, app, target):
    def fail(text):
        raise ValueError(text)

    job = app.task(fail, name=HOSTILE, queue=HOSTILE, retry=Retry(attempts=1))
    job = job.using(group=HOSTILE, metadata={HOSTILE: HOSTILE}).enqueue(HOSTILE)
    app.run(burst=True)
    lists = [f"{kind} list" for kind in ("jobs", "queues", "tasks", "groups")]
    outputs = [cli(words) for words in ("status", f"jobs show {job.id}", "jobs failures", *lists)]
    outputs += [cli("jobs list --json"), cli.refusal(1, "jobs result", job.id), cli("groups pause", HOSTILE)]
    for output in outputs:
        assert "[red]x[/bold]" in output
        assert all(line.isprintable() and not line.startswith("FORGED") for line in output.split("\n"))
    with on_terminal("status", "--watch", *target, columns=200) as terminal:
        terminal.wait_for("[red]x[/bold]\\x1b]0;title")
        assert "\x07" not in terminal.raw


@pytest.mark.parametrize("columns", [50, 80])
def test_a_narrow_terminal_gets_whole_ids_and_no_long_line(cli, app, target, columns):
    job = app.enqueue("shop.mail.send", group="顧客" * 4, queue="outgoing-mail")
    with on_terminal("jobs", "list", *target, columns=columns, NO_COLOR="1") as terminal:
        assert terminal.wait() == 0 and job.id in terminal.text and "\x1b" not in terminal.raw
        assert max(len(line.encode("gbk")) for line in terminal.text.splitlines()) <= columns
    assert cli("jobs list").splitlines()[1].split()[:5] == [
        job.id,
        "ready",
        "shop.mail.send",
        "顧客" * 4,
        "outgoing-mail",
    ]


def test_watch_follows_the_store_and_gives_the_terminal_back(app, target):
    app.migrate()
    with on_terminal("status", "--watch", "--interval", 0.1, *target) as terminal:
        terminal.wait_for("There are no queues yet")
        app.enqueue("t")
        terminal.wait_for("1 ready")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.wait() == 130
        assert "\x1b[?1049l" in terminal.raw and "Traceback" not in terminal.raw


def test_watch_outlasts_an_outage(fleet):
    with servers.redis(save="") as server:
        watch = fleet.command(
            "status", "-w", "--json", "--interval", 0.1, "--url", f"{server.url}?timeout=0.3"
        )
        watch.wait_for_log('"counts"')
        server.stop()
        watch.wait_for_log('"error"')
        server.start()
        until(lambda: "counts" in json.loads(watch.log.split("\n")[-2]))


def test_a_closed_pipe_and_a_plain_locale_cause_no_traceback(app, target, monkeypatch):
    app.enqueue_many([app.tasks.intake("tâche").call()] * 2000)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1251")
    command = [sys.executable, "-m", "fairlane", "jobs", "list", "-n", "0", *target]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"t\\xe2che" in process.stdout.read(1000)
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("words", ["status", "jobs list", "queues pause q", "dashboard", "doctor"])
def test_a_sqlite_file_that_is_not_there_is_named_and_not_made(cli, tmp_path, words):
    path = tmp_path / "typo.db"
    ran = cli.bare(*words.split(), "--url", f"sqlite:///{path}")
    assert ran.status == 1 and f"There is no store at {path}" in ran.out + ran.err and not path.exists()
    assert cli.bare("migrate", "--url", f"sqlite:///{path}").status == 0 and path.exists()


def test_the_app_names_the_store_unless_the_options_do(fleet, tmp_path):
    fleet.write("shop.py", "print('importing')\nfrom tests.worker.tasks import app")
    fleet.tasks.echo.enqueue(1)

    def status(*options, **environment):
        process = fleet.command("status", "--json", *options, **environment)
        assert process.wait() == 0
        return json.loads(process.log.splitlines()[-1])

    assert status(FAIRLANE_APP="shop")["counts"]["ready"] == 1
    assert status("--app", "shop", "--namespace", "other")["counts"]["ready"] == 0
    assert status("--url", fleet.app.url, FAIRLANE_APP="missing")["namespace"] == "default"


def test_a_shell_completes_commands_and_the_stores_names(fleet, target):
    for queue in ("mail", "mass $(mischief)", "video"):
        fleet.tasks.echo.using(queue=queue).enqueue(1)

    def completions(line):
        words = {"COMP_WORDS": f"fairlane {line}", "COMP_CWORD": str(len(line.split()))}
        process = fleet.command(_FAIRLANE_COMPLETE="complete_bash", **words)
        assert process.wait() == 0
        return process.log.split()

    assert completions("sch") == ["schedules"]
    assert completions(f"queues pause {' '.join(target)} ma") == ["mail"]
    assert completions("queues pause --url nonsense ma") == []


@pytest.mark.parametrize("words", [["--help"], ["status"]])
def test_a_quick_command_loads_nothing_heavy(fleet, words):
    fleet.app.migrate()
    process = fleet.python("-X", "importtime", "-m", "fairlane", *words)
    assert process.wait() == 0
    loaded = set(re.findall(r"\| +([\w.]+)$", process.log, re.MULTILINE))
    assert "typer" in loaded
    assert not loaded & {"rich", "asyncio", "psutil", "starlette", "psycopg", "redis", "prometheus_client"}


def test_the_dashboard_is_served_behind_the_token_until_it_is_stopped(fleet, cli):
    token = "a-long-enough-token-for-a-test"
    process = fleet.command("dashboard", "--port", 0, "--json", FAIRLANE_TOKEN=token)
    process.wait_for_log('/"}')
    url, opener = json.loads(process.log)["url"], build_opener(ProxyHandler({}))
    with pytest.raises(HTTPError, match="401"):
        opener.open(f"{url}api/jobs")
    assert opener.open(Request(f"{url}api/jobs", headers={"Authorization": f"Bearer {token}"})).status == 200
    process.signal(signal.SIGINT)
    assert process.wait() == 0
