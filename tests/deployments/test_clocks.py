"""Workers and producers whose clocks are an hour wrong. With SQLite, all share one machine's clock."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.deployments.programs import program
from tests.fleet import outcomes
from tests.waiting import until

PRODUCER = """
import time
from tests import journal
from tests.deployments import mix

journal.note("clock", wall=time.time())
mix.check(mix.enqueue_round(7))
mix.echo.using(delay=1800, queue="later").enqueue("")
"""
# libfaketime 0.9.10 breaks the call behind time.sleep.
SITE = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds) and None\n"


@pytest.fixture(params=["postgres", "redis"])
def store_kind(request):
    return request.param


def skewed(fleet, offset):
    """The environment of a process whose wall clock is off by this much, for every library in it."""
    command = [program("faketime"), "-m", "-f", offset, "printenv", "LD_PRELOAD"]
    return {
        "LD_PRELOAD": subprocess.check_output(command, text=True).strip(),
        "FAKETIME": offset,
        "FAKETIME_DISABLE_SHM": "1",
        "DONT_FAKE_MONOTONIC": "1",
        "PYTHONPATH": f"{fleet.write('site/sitecustomize.py', SITE).parent}:{os.environ['PYTHONPATH']}",
    }


def test_clocks_that_are_an_hour_wrong_change_nothing(url, deploy):
    fleet, began = deploy(url), datetime.now(UTC)
    slow = fleet.start(lease=4, **skewed(fleet, "-1h"))
    held = fleet.tasks.noted.enqueue("gate")
    fleet.wait_for("start", held)
    fast = fleet.start(lease=2, **skewed(fleet, "+1h"))
    early = fleet.tasks.echo.using(delay=1800).enqueue("")
    fleet.app.schedules.set("often", fleet.tasks.tick.bind(), every=1)
    fleet.app.schedules.set("seldom", fleet.tasks.tick.bind(), every=1800)
    seldom = fleet.app.schedules.get("seldom").next_run

    producer = fleet.python("-c", PRODUCER, **skewed(fleet, "+1h"))
    fleet.tasks.check(fleet.tasks.enqueue_round(0))
    assert producer.wait(60) == 0
    assert fleet.wait_for("clock").data["wall"] > began.timestamp() + 3590
    # By then the fast worker has been judging the slow one's lease.
    until(lambda: fleet.app.jobs.counts(task="tick")["succeeded"] >= 4)
    fleet.open("gate")
    held.result(timeout=30)

    now = datetime.now(UTC)
    assert outcomes(held) == ["succeeded"]
    assert early.info().state == "scheduled"
    assert fleet.app.schedules.get("seldom").next_run == seldom or seldom < now
    [later] = fleet.app.jobs.list(queue="later")
    assert began < later.run_at - timedelta(seconds=1800) < now
    slack = timedelta(seconds=60)
    for job in fleet.app.jobs.list(state="succeeded"):
        assert began - slack < job.started_at < now + slack
        assert began - slack < job.finished_at < now + slack
    assert [slow.stop(), fast.stop()] == [0, 0]
