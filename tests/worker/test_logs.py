"""A worker's log is short, and each line is its own."""

import re

import pytest

LINE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d (DEBUG|INFO|WARNING|ERROR) +\S")


def log_of_a_burst(fleet, *options):
    worker = fleet.launch("--burst", *options)
    assert worker.wait() == 0
    return worker.log


def test_successful_jobs_leave_no_line(fleet):
    fleet.app.enqueue_many(fleet.tasks.echo.bind(n) for n in range(20))
    ready, stopped = log_of_a_burst(fleet).splitlines()
    assert LINE.match(ready) and "8 threads and 100 coroutines" in ready
    assert stopped.endswith("Stopped.")


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_verbose_gives_a_line_for_each_successful_job(fleet):
    job = fleet.tasks.echo.enqueue(1)
    assert f"echo {job.id} succeeded" in log_of_a_burst(fleet, "--verbose")


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_failure_is_logged_with_its_job_and_only_the_last_with_a_traceback(fleet):
    job = fleet.tasks.complain.using(group="acme").enqueue("out of paper")
    log = log_of_a_burst(fleet)
    assert f"complain {job.id} of group acme failed on attempt 1, and will retry" in log
    assert f"complain {job.id} of group acme failed for good on attempt 2: ValueError: out of paper" in log
    assert log.count("raise ValueError(text)") == 1


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_poison_job_is_logged_with_its_runs_and_not_as_a_first_attempt(fleet):
    job = fleet.tasks.misbehave.enqueue("os._exit")
    assert re.search(rf"{job.id} failed for good: WorkerLost: .* lost \d times", log_of_a_burst(fleet))


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_users_text_cannot_forge_a_line_or_steer_a_terminal(fleet):
    forgery = "".join(f"{end}2030-01-01 00:00:00 INFO    Forged\x1b[2J" for end in "\n\r\x85\u2028")
    fleet.tasks.complain.using(group=forgery).enqueue(forgery)
    log = log_of_a_burst(fleet, "--group", forgery)
    assert "Forged" in log and "\x1b" not in log
    for line in log.splitlines():
        assert line.startswith("    ") or (LINE.match(line) and not line.startswith("2030"))
