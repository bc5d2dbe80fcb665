"""Limits hold while processes die, and what the dead held is given back."""

import os
import signal
import time
from contextlib import suppress

import pytest

from tests.fairness.runs import enqueue, most_at_once, runs, spans, start_workers
from tests.fleet import PATIENCE, outcomes
from tests.waiting import until

ROUNDS = 3
ACCOUNTS = ("x", "y")
POSTS = 8
GROUP_CONCURRENCY = 2
THREADS = ("--threads", 6)


def enqueue_some_of_each(fleet, round):
    tasks, numbers = fleet.tasks, range(round * POSTS, (round + 1) * POSTS)
    return [
        *fleet.app.enqueue_many(tasks.post.bind(account, n) for n in numbers for account in ACCOUNTS),
        *enqueue(fleet, 25, tasks.slotted, 0.1, group="slotted"),
        *enqueue(fleet, 20, tasks.metered, 0.05, group="metered"),
        *enqueue(fleet, 12, tasks.work, 0.1, group="capped"),
    ]


def run_under_way(fleet, workers, since):
    """A run that one of these workers has just begun."""

    def find():
        fresh = [run for run in runs(fleet) if run.start > since and not run.end]
        return next(((each, run) for run in reversed(fresh) for each in workers if each.ran(run.event)), None)

    return until(find)


def kill_throughout(fleet):
    """Returns the jobs that must succeed. The budget's jobs, which are too many for it, are left out."""
    # One supervisor lives on, since only a worker that has been up for a lease may end another's.
    survivor, *doomed = start_workers(fleet, THREADS, THREADS, THREADS)
    jobs = []
    for round in range(ROUNDS):
        since = time.monotonic()
        jobs += enqueue_some_of_each(fleet, round)
        enqueue(fleet, 25, fleet.tasks.bill, 7, group="billed")
        # Other jobs may all be waiting for what the dead hold.
        enqueue(fleet, 30, fleet.tasks.chore, 0.2, group="unlimited")
        worker, _ = run_under_way(fleet, doomed, since)
        worker.kill()
        doomed.remove(worker)
        _, run = run_under_way(fleet, [survivor, *doomed], time.monotonic())
        with suppress(ProcessLookupError):
            os.kill(run.event.pid, signal.SIGKILL)
        doomed.append(fleet.start(*THREADS))
    return jobs


def test_no_limit_is_passed_and_nothing_leaks_while_workers_and_executors_are_killed(fleet):
    app, tasks = fleet.app, fleet.tasks
    app.groups.set("capped", concurrency=GROUP_CONCURRENCY)
    jobs = kill_throughout(fleet)
    for job in jobs:
        job.result(2 * PATIENCE)
    assert any("lost" in outcomes(job) for job in jobs)
    assert {job.info().attempt for job in jobs} == {1}

    hard = tasks.TOKENS.limit.hard["tokens"]
    until(lambda: app.limits.usage("tokens").used["tokens"] > hard - 10 and not app.jobs.counts()["running"])
    spent = sum(event.data["tokens"] for event in fleet.events("spent"))
    begun = sum(run.data["tokens"] for run in runs(fleet, kind="bill"))
    assert spent <= begun <= app.limits.usage("tokens").used["tokens"] <= hard

    assert most_at_once(runs(fleet, kind="slotted")) <= tasks.SLOTS.limit.concurrency
    assert most_at_once(runs(fleet, group="capped")) <= GROUP_CONCURRENCY
    assert min(spans(runs(fleet, kind="metered"), tasks.STARTS.limit.rate)) >= tasks.STARTS.limit.window
    for account in ACCOUNTS:
        posts = runs(fleet, account=account)
        numbers = [run.data["number"] for run in posts]
        assert (most_at_once(posts), numbers) == (1, sorted(numbers))

    def held():
        quotas = [("slots", None), ("starts", None), *(("in order", account) for account in ACCOUNTS)]
        usages = [app.limits.usage(name, key) for name, key in quotas]
        amounts = [each for usage in usages for each in (usage.used, usage.reserved)]
        return any(any(each.values()) for each in [*amounts, app.limits.usage("tokens").reserved])

    until(lambda: not held())
    # A group's slots have no usage to read, so they are shown to be free by filling them.
    enqueue(fleet, GROUP_CONCURRENCY, tasks.chore, 2 * PATIENCE, group="capped")
    until(lambda: len(runs(fleet, kind="chore", group="capped")) == GROUP_CONCURRENCY)


@pytest.mark.parametrize("whole_worker", [False, True], ids=["executor", "worker"])
def test_spend_survives_a_crash_just_after_it(fleet, whole_worker):
    start_workers(fleet, *[()] * (1 + whole_worker))
    job = fleet.tasks.spend_and_crash_once.enqueue(70, whole_worker)
    job.result(PATIENCE)
    assert outcomes(job) == ["lost", "succeeded"]
    usage = fleet.app.limits.usage("tokens")
    assert (usage.used, usage.reserved) == ({"tokens": 140}, {"tokens": 0})
