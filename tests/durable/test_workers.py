"""Durable jobs in processes of their own."""

import os
import signal

import pytest

from fairlane import JobFailed
from tests.fleet import outcomes
from tests.waiting import until


def test_a_killed_job_keeps_its_steps_and_the_signal_that_it_had_taken(fleet):
    fleet.start()
    job = fleet.tasks.order.enqueue()
    until(lambda: job.info().state == "waiting")
    job.signal("approval", "yes")
    os.kill(fleet.wait_for("approved").pid, signal.SIGKILL)
    fleet.open("ship")
    assert job.result(30) == "yes"
    assert (outcomes(job), len(fleet.events("charge"))) == (["suspended", "lost", "succeeded"], 1)


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_an_at_most_once_job_cannot_suspend(fleet):
    job = fleet.tasks.once.enqueue()
    fleet.start()
    with pytest.raises(JobFailed, match="is at_most_once, so it cannot sleep"):
        job.result(30)
