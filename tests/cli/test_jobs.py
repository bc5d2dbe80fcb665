"""`fairlane jobs`."""

import json
import uuid

import pytest
from pydantic import SecretStr

import fairlane
from fairlane import Retry
from tests.cli.terminal import on_terminal

every_store = pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])


@pytest.fixture
def failed(app):
    @app.task(name="mail.send", retry=Retry(attempts=1))
    def send(n: int, password: str = ""):
        raise (KeyError if n < 3 else OSError)(f"no luck {n}")

    using = send.using(group="acme", metadata={"api_key": "hunter2"})
    jobs = app.enqueue_many(using.bind(n, "hunter2") for n in range(5))
    app.run(burst=True)
    return jobs


def test_no_command_shows_the_password_in_an_errors_url(cli, app):
    @app.task(name="sync", retry=Retry(attempts=1))
    def sync(where: str):
        fairlane.current().progress(1, 2, where)
        raise OSError(f"{where} refused")

    call = sync.bind("postgresql://me:hunter2@host/db")
    (job,), flow = app.enqueue_many([call]), app.enqueue_workflow(call)
    app.run(burst=True)
    commands = ["status", "jobs list", "jobs failures", f"jobs show {job.id}", f"jobs result {job.id}"]
    for command in [*commands, "workflows list", f"workflows show {flow.id}"]:
        for ran in (cli.run(command), cli.run(command, "--json")):
            assert "me:********@host" in ran.out + ran.err and "hunter2" not in ran.out + ran.err, command


def test_a_dry_run_masks_secrets_given_by_position_or_known_by_type(cli, app):
    @app.task(name="sign_in")
    def sign_in(user: str, password: str, code: SecretStr): ...

    app.run(burst=True)
    [call] = cli.json("enqueue sign_in ann hunter2 code=hunter2 --dry-run")
    assert (call["args"], call["kwargs"]) == (["ann", "********"], {"code": "********"})


def test_a_limit_that_is_too_large_is_refused(cli):
    assert "--limit" in cli.refusal(2, "jobs lanes --limit", 10**30)


def test_status_says_that_a_namespace_is_empty(cli, app):
    assert "check --url and --namespace" in cli("status")
    app.enqueue("mail.send")
    assert "is empty" not in cli("status")


@every_store
def test_failed_jobs_are_found_shown_and_retried_by_their_error(cli, app, failed):
    assert [(g["error"], g["jobs"]) for g in cli.json("jobs failures")["groups"]] == [
        ("KeyError", 3),
        ("OSError", 2),
    ]
    assert cli("jobs list --error OSError --ids").split() == [job.id for job in failed[3:]]
    page = cli("jobs show", failed[4].id)
    assert "OSError: no luck 4" in page and "Traceback of attempt 1" in page and "acme" in page
    assert cli.json("jobs show", failed[4].id)["history"][0]["error"]["type"] == "OSError"
    assert cli.json("jobs retry --error OSError --yes") == {"matched": 2, "retried": 2}
    assert (
        cli.json("jobs counts")
        == app.jobs.counts()
        == dict.fromkeys(fairlane.State, 0) | {"ready": 2, "failed": 3}
    )
    assert "No live worker" in cli("jobs blocked") and "No live worker" in cli("jobs lanes")
    assert cli.json("jobs explain", failed[4].id)["reason"] == "no_worker"


def test_no_view_of_a_job_shows_its_secrets(cli, failed):
    for words in ("jobs list", f"jobs show {failed[0].id}", "status"):
        assert "hunter2" not in cli(words) + cli(words, "--json")


def test_pages_follow_one_another(cli, app):
    ids = [app.enqueue("t").id for _ in range(7)]
    first = cli.json("jobs list --limit 4")
    rest = cli.json("jobs list --after", first["next"])
    assert [job["id"] for job in first["items"] + rest["items"]] == ids and rest["next"] is None
    assert f"--after {first['next']}" in cli.run("jobs list -n 4").err
    assert cli("jobs list --limit 0 --ids --state Ready,failed").split() == ids


def test_a_bulk_change_without_a_terminal_counts_and_changes_nothing(cli, app, failed):
    app.enqueue("other")
    assert "Delete 6 jobs (1 ready, 5 failed)?" in cli.refusal(2, "jobs delete --all", stdin=b"y\n")
    assert cli("jobs delete --group acme --dry-run --yes") == "This would delete 5 jobs (5 failed).\n"
    assert sum(app.jobs.counts().values()) == 6
    assert cli("jobs cancel --all --yes") == "Cancelled 1 job.\n"
    assert cli.json("jobs retry --state cancelled -y") == {"matched": 1, "retried": 1}
    assert cli("jobs delete --group acme -y") == "Deleted 5 jobs.\n"


@pytest.mark.parametrize(("answer", "status", "left"), [("y", 0, 0), ("", 1, 3)])
def test_a_bulk_change_asks_on_a_terminal_and_shows_progress(app, url, namespace, answer, status, left):
    for _ in range(3):
        app.enqueue("t")
    with on_terminal("jobs", "cancel", "--all", "--url", url, "--namespace", namespace) as terminal:
        terminal.wait_for("Cancel 3 jobs (3 ready)? [y/N]")
        terminal.type(f"{answer}\n")
        assert (terminal.wait(), app.jobs.counts()["ready"]) == (status, left)
        assert ("3/3" in terminal.text) == (not left)


def test_a_change_by_id_does_what_it_can_and_names_the_rest(cli, app, failed):
    ready, missing = app.enqueue("t"), str(uuid.uuid4())
    ran = cli.run("jobs retry", ready.id, failed[0].id.upper(), missing)
    assert (ran.status, ran.out, failed[0].info().state) == (1, "Retried 1 job.\n", "ready")
    assert f"Job {ready.id} is ready" in ran.err and f"There is no job {missing}" in ran.err


def test_a_filter_that_names_nothing_known_gets_a_suggestion(cli, failed):
    assert 'Did you mean "mail.send"?' in cli.run("jobs list --task mail.sned").err
    assert 'Did you mean "acme"?' in cli.run("jobs retry --group acne --yes").err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["delete"], 2, "Say which jobs"),
        (["delete", "--group", "", "--yes"], 2, "must not be empty"),
        (["delete", "x", "--all"], 2, "cannot be given with"),
        (["retry", "--state", "ready"], 2, "Only jobs that are failed or cancelled"),
        (["list", "--state", "faild"], 2, 'Did you mean "failed"?'),
        (["list", "--after", "x"], 2, "earlier page"),
        (["list", "--group", "\udcff"], 2, "not text"),
        (["lsit"], 2, "Did you mean 'list'?"),
        (["show", "17"], 1, "a job's id is a UUID"),
    ],
)
def test_a_mistake_gets_a_message(cli, arguments, status, message):
    assert message in cli.refusal(status, "jobs", *arguments)


def test_a_job_is_rescheduled_signalled_and_followed(cli, app):
    @app.task(name="t")
    def task():
        ctx = fairlane.current()
        received = [ctx.receive("go") for _ in range(4)]
        ctx.emit("first\x1b[2J")
        ctx.emit({"n": 2})
        return received

    job = task.using(delay=3600).enqueue()
    assert "still scheduled" in cli.refusal(1, "jobs result", job.id, "--timeout", 0)
    assert "no time zone" in cli.refusal(2, "jobs reschedule", job.id, "--run-at", "2100-01-01 09:00")
    moved = cli.json("jobs reschedule", job.id, "--run-at", "2100-01-01 09:00", "--tz", "asia/tokyo")
    assert moved["run_at"] == "2100-01-01T00:00:00Z"
    assert cli.json("jobs reschedule", job.id, "--delay", 0, "--priority", "High")["priority"] == 50
    assert "not JSON" in cli.refusal(2, "jobs signal", job.id, "go", "{ok: true}")
    for value in (['{"ok": true}'], ["yes"], ["7", "--text"]):
        cli("jobs signal", job.id, "go", *value)
    assert [cli.json("jobs signal", job.id, "go", "--idempotency-key", "k")["sent"] for _ in "12"] == [
        True,
        False,
    ]
    app.run(burst=True)
    assert cli.json("jobs result", job.id) == [{"ok": True}, "yes", "7", None]
    assert cli("jobs stream", job.id) == 'first\\x1b[2J\n{"n": 2}\n'
    assert json.loads(cli("jobs stream --json --after 1", job.id)) == {
        "id": 2,
        "attempt": 1,
        "value": {"n": 2},
    }
    assert "is succeeded" in cli.refusal(1, "jobs reschedule", job.id, "--delay", 5)
