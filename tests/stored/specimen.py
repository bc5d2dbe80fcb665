"""Fills a store with every kind of job and record, as a crash would leave it, and later finishes them."""

from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import patch
from uuid import UUID

from msgspec import msgpack

import fairlane
from fairlane import App, Arg, Budget, Debounce, JobNotFound, Quota, Retry, StoreError
from fairlane.engine import leases, progress, staging
from fairlane.engine.finish import recheck_request
from fairlane.engine.settle import ending_change
from fairlane.model.attempt import RETURNED, Ending, TaskPolicy
from fairlane.model.change import Change
from fairlane.model.details import Progress, Run
from fairlane.model.draft import Draft
from fairlane.model.lane import LaneFilter
from fairlane.store.contract import Want
from tests.waiting import until

NAMESPACE = "stored"
FAR = 20 * 365 * 86_400
LONG = "Stores keep long values apart. " * 300
KINDS = {
    *("batch", "control", "controls", "debounce", "durable", "ended", "expiry", "gate", "gather", "journal"),
    *(
        "key",
        "lease",
        "ledger",
        "limit",
        "order",
        "override",
        "owed",
        "page",
        "progress",
        "receipt",
        "recheck",
    ),
    *("roll", "schedule", "staging", "stats", "stop", "task", "wake", "workflow"),
}
OUTCOMES = {
    "succeeded": 2,
    "failed": "failed",
    "cancelled": "cancelled",
    "expired": "cancelled",
    "ready": 4,
    "due": 6,
    "far": 8,
    "backing off": 2,
    "paused": 10,
    "keyed": 12,
    "rolled": 14,
    "running": 16,
    "handed back": 18,
    "stopped": "cancelled",
    "debounced": 20,
    "debounced again": 22,
    "first in order": 1,
    "second in order": 1,
    "signalled": 103,
    "gathering": 6,
    "staged": 24,
    "fan-in": 6,
    "first of two": 2,
    "owed": 6,
    "long result": LONG,
    "long argument": LONG,
}
"""By each job's name: its result, or else its last state."""


def make_app(url, namespace=NAMESPACE):
    app = App(url, namespace=namespace, retention=fairlane.Retention(None, None))

    @app.task(name="double")
    def double(number: int) -> int:
        return 2 * number

    @app.task(name="add")
    def add(numbers: list[int]) -> int:
        return sum(numbers)

    @app.task(name="echo")
    def echo(text: str) -> str:
        return text

    @app.task(name="flaky", retry=Retry(backoff=FAR, max_backoff=FAR))
    def flaky() -> int:
        assert fairlane.current().attempt > 1
        return fairlane.current().attempt

    in_order = Quota("account", concurrency=1, per=Arg("account"), ordered=True)

    @app.task(name="limited", limits=[in_order, Budget("tokens", hard={"tokens": 7}, period=None)])
    def limited(account: int) -> int:
        fairlane.current().spend(tokens=7)
        return account

    past = [1]

    @app.task(name="signalled", retry=Retry(attempts=1))
    def signalled() -> int:
        ctx = fairlane.current()
        kept = ctx.step("once", lambda: past.pop())
        ctx.emit("event")
        return kept + ctx.receive("late", type=int, timeout=FAR) + ctx.receive("early", type=int)

    @app.task(name="gathering", retry=Retry(attempts=1))
    def gathering() -> int:
        return sum(fairlane.current().gather("parts", [double.bind(1), double.using(queue="paused").bind(2)]))

    return app, SimpleNamespace(
        double=double,
        add=add,
        echo=echo,
        flaky=flaky,
        limited=limited,
        signalled=signalled,
        gathering=gathering,
        past=past,
    )


def fill(app, tasks):
    """Returns the jobs' ids by their names."""
    app.queues.pause("paused")
    app.groups.set("acme", weight=2, max_backlog=1000)
    app.limits.set("tokens", hard={"tokens": 100})
    jobs = _run_some(app, tasks) | _enqueue_more(app, tasks) | _crash(app, tasks)
    for name in ("one", "other"):
        app.schedules.set(name, tasks.double.using(queue=name).bind(0), every=1)
    return {name: job.id for name, job in jobs.items()}


def finish(app, tasks, ids, expected=OUTCOMES, meanwhile=lambda: None):
    """Run a worker until each job has its expected outcome. `meanwhile` is called with it still up."""
    tasks.past.clear()  # so that a step that runs again fails

    def outcome(name):
        with suppress(JobNotFound):
            job = app.job(ids[name])
            return job.result() if (state := job.info().state) == "succeeded" else str(state)
        return None

    for name in ("far", "backing off"):
        app.job(ids[name]).reschedule(run_at=datetime.now(UTC))
    with app.worker(lease=1.5):
        app.job(ids["signalled"]).signal("late", 100)
        meanwhile()
        app.queues.resume("paused")
        with suppress(AssertionError):
            until(lambda: all(outcome(name) == expected[name] for name in ids))
        wrong = {name: outcome(name) for name in ids if outcome(name) != expected[name]}
        assert not wrong, f"unexpected outcomes: {wrong}"
        until(lambda: app.jobs.counts(queue="other")["succeeded"])


def _run_some(app, tasks):
    double, held = tasks.double, tasks.double.using(queue="paused")
    flows = {
        "fan-in": tasks.add.bind([double.bind(1).output, held.bind(2).output]),
        "first of two": tasks.add.bind(fairlane.first(1, of=[held.bind(1), held.bind(1)])),
    }
    jobs = {name: _last_job(app, call) for name, call in flows.items()} | {
        "succeeded": double.enqueue(1),
        "long result": tasks.echo.enqueue(LONG),
        "failed": tasks.flaky.using(retry=Retry(attempts=1)).enqueue(),
        "backing off": tasks.flaky.enqueue(),
        "signalled": tasks.signalled.enqueue(),
        "gathering": tasks.gathering.enqueue(),
    }
    jobs["signalled"].signal("early", 2)
    tasks.limited.enqueue(0)
    # A real traceback would put this checkout's path in the saved store.
    with patch("fairlane.model.details.format_exception", return_value=["Traceback"]):
        app.run(burst=True)
    return jobs


def _enqueue_more(app, tasks):
    double = tasks.double
    bulk = [double.using(idempotency_key=f"bulk-{each}", key_ttl=0).bind(7) for each in range(20)]
    jobs = {
        "ready": double.using(group="acme", priority=50, metadata={"by": "é"}).enqueue(2),
        "long argument": tasks.echo.enqueue(LONG),
        "due": double.using(delay=0.01).enqueue(3),
        "far": double.using(delay=FAR, expires=2 * FAR).enqueue(4),
        "expired": double.using(queue="unserved", requires={"gpu"}, expires=0.01).enqueue(0),
        "cancelled": double.enqueue(0),
        "paused": double.using(queue="paused", retry=Retry(attempts=3)).enqueue(5),
        "keyed": double.using(idempotency_key="order-17", key_ttl=FAR).enqueue(6),
        "rolled": app.enqueue_many(bulk)[0],
        "first in order": tasks.limited.enqueue(1),
        "second in order": tasks.limited.enqueue(1),
    }
    jobs["cancelled"].cancel()
    return jobs


def _crash(app, tasks):
    """Do what workers and producers would, and stop where they could die."""
    store, double = app._runtime.store, tasks.double
    profile = leases.Profile("gone:1", LaneFilter(), {}, {})
    dead, leaving = (leases.acquire(store, profile, 0.01) for _ in range(2))

    def take(lease, id):
        [ready] = store.get([UUID(id).bytes]).values()
        store.promote()
        return store.take(lease, store.now(), [Want(ready.lane, 1)]).jobs[0]

    def start(queue, number, lease=dead, **options):
        job = double.using(queue=queue, **options).enqueue(number)
        return job, take(lease, job.id)

    debounce = Debounce("user-4", wait=0.000001)
    jobs = {
        "stopped": start("stopped", 0)[0],
        "handed back": start("back", 9, leaving)[0],
        "debounced": start("debounced", 10, debounce=debounce)[0],
        "debounced again": double.using(debounce=debounce).enqueue(11),
    }
    jobs["stopped"].cancel()
    jobs["running"], running = start("running", 8)
    progress.report(store, [(running, Progress(1, 2))])
    with patch.object(leases, "_recover"):
        leases.release(store, leaving, profile)

    inputs = [
        double.using(queue=queue).bind(number).output for number, queue in [(1, "owing"), (2, "paused")]
    ]
    jobs["owed"] = _last_job(app, tasks.add.bind(inputs))
    [owing], now = app.jobs.list(queue="owing"), store.now()
    ending, run = Ending(0, RETURNED, result=msgpack.encode(2)), Run(0, "failed", now, now, "gone:1")
    store.apply(ending_change(take(dead, owing.id), TaskPolicy(), ending, run, now))
    store.apply(Change(put=[recheck_request(0)]))

    with patch.object(Draft, "is_large", return_value=True):
        with patch.object(staging, "_publish", side_effect=StoreError("the producer dies")):
            [jobs["staged"]] = app.enqueue_many([double.bind(12)])
        apply = store.apply

        def die_at_the_flip(change):
            if change.delete:
                raise StoreError("the producer dies")
            return apply(change)

        with patch.object(store, "apply", die_at_the_flip), suppress(StoreError):
            app.enqueue_many([double.using(queue="abandoned").bind(0)])
    return jobs


def _last_job(app, call):
    return next(node for node in app.enqueue_workflow(call).info().nodes if node.role == "result")
