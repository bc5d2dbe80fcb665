"""What becomes of a job whose run was cut short."""

import pytest

from fairlane.model.attempt import INTERRUPTED, LOST, RAISED, UNSTARTED, Ending, TaskPolicy
from fairlane.model.details import Details, Run
from fairlane.model.state import FAILED, READY, RUNNING
from fairlane.model.stored import StoredJob
from fairlane.rules.endings import conclude, is_suspect

JOB = StoredJob(RUNNING, at=50, lease="lease/a", version=2, id=b"", lane="", rank=7, created=7, details=b"")


def end(details, kind, *, alone=False, at_most_once=False):
    run, policy = Run(0, "failed", 50, 60, "worker"), TaskPolicy(at_most_once=at_most_once)
    return conclude(JOB, details, Ending(0, kind, alone=alone), run, policy, now=100)


@pytest.mark.parametrize("kind", [UNSTARTED, INTERRUPTED, LOST])
def test_a_run_that_was_cut_short_costs_neither_an_attempt_nor_its_place(kind):
    details = Details()
    to = end(details, kind)
    assert (to.state, to.rank, details.attempts) == (READY, JOB.rank, 0)


def test_a_job_runs_alone_after_two_crashes_and_fails_after_three_alone():
    details, seen = Details(), []
    for _ in range(5):
        alone = is_suspect(details)
        seen.append((alone, end(details, LOST, alone=alone).state))
    assert seen == [(False, READY), (False, READY), (True, READY), (True, READY), (True, FAILED)]
    assert details.history[-1].error.type == "WorkerLost"


def test_interruptions_never_make_a_job_suspect():
    details = Details()
    assert {end(details, INTERRUPTED, alone=True).state for _ in range(10)} == {READY}
    assert not is_suspect(details)


@pytest.mark.parametrize(
    ("kind", "state"), [(RAISED, FAILED), (LOST, FAILED), (INTERRUPTED, FAILED), (UNSTARTED, READY)]
)
def test_an_at_most_once_job_goes_back_only_if_it_never_started(kind, state):
    assert end(Details(), kind, at_most_once=True).state == state
