"""Middleware, lifespans and reloading."""

import asyncio
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

import fairlane
from fairlane import InvalidOption, JobFailed, Retry, Snooze
from tests.waiting import until


@pytest.fixture(params=["sync", "async"])
def task(request, app):
    def work(fails: bool = False) -> str:
        notes.append("job")
        if fails:
            raise KeyError("broken")
        return "done"

    async def async_work(fails: bool = False) -> str:
        return work(fails)

    made = app.task(work if request.param == "sync" else async_work, name="t", retry=Retry(attempts=1))
    made.notes = notes = []
    return made


def test_middleware_of_both_kinds_wraps_jobs_of_both_kinds_in_order(app, task):
    @app.middleware
    def outer(ctx):
        task.notes.append(f"outer {ctx.task}")
        yield
        task.notes.append("outer out")

    @app.middleware
    async def inner(ctx):
        await asyncio.sleep(0)
        task.notes.append(f"inner {fairlane.current().id == ctx.id}")
        yield
        task.notes.append("inner out")

    job = task.enqueue()
    app.run(burst=True)
    assert job.result(0) == "done"
    assert task.notes == ["outer t", "inner True", "job", "inner out", "outer out"]


def test_middleware_sees_a_failure_and_cannot_hide_it(app, task):
    @app.middleware
    async def swallow(ctx):
        try:
            yield
        except KeyError as error:
            task.notes.append(error.args)

    job = task.enqueue(fails=True)
    app.run(burst=True)
    with pytest.raises(JobFailed, match="KeyError"):
        job.result(0)
    assert task.notes == ["job", ("broken",)]


def test_middleware_cannot_hide_the_failure_of_other_middleware(app, task):
    @app.middleware
    def swallow(ctx):
        with suppress(KeyError):
            yield

    @app.middleware
    def broken(ctx):
        if ctx.group == "after":
            yield
        raise KeyError(ctx.group)

    jobs = [task.using(group=group).enqueue() for group in ("before", "after")]
    app.run(burst=True)
    assert [str(job.info().error) for job in jobs] == ["KeyError: 'before'", "KeyError: 'after'"]


def test_middleware_can_put_a_job_off(app, task):
    @app.middleware
    async def breaker(ctx):
        raise Snooze(600)
        yield

    job = task.enqueue()
    app.run(burst=True)
    assert (job.info().state, job.info().attempt, task.notes) == ("scheduled", 0, [])


def test_a_hook_that_is_no_generator_is_refused():
    app = fairlane.App()
    with pytest.raises(InvalidOption, match="must be a generator"):
        app.middleware(lambda ctx, call_next: call_next())
    with pytest.raises(InvalidOption, match="takes 0 argument"):
        app.lifespan(lambda app: (yield))


def test_lifespans_surround_the_jobs_and_share_their_loop(app):
    notes = []

    @app.lifespan
    def first():
        notes.append("up")
        yield
        notes.append("down")

    @app.lifespan
    async def second():
        async with asyncio.TaskGroup():
            notes.append(asyncio.get_running_loop())
            yield
        notes.append("async down")

    @app.task
    async def job():
        notes.append(asyncio.get_running_loop())

    job.enqueue()
    app.run(burst=True)
    assert notes == ["up", notes[1], notes[1], "async down", "down"]


def test_a_lifespan_that_fails_stops_the_worker_from_starting(app, task):
    @app.lifespan
    async def broken():
        raise ConnectionError("no pool")
        yield

    job = task.enqueue()
    with pytest.raises(ConnectionError, match="no pool"):
        app.run(burst=True)
    assert job.info().state == "ready"


SOURCE = """
import os, fairlane
from tests.journal import fleet_app
app = fleet_app()

@app.lifespan
async def resources():
    print("up", os.getpid(), flush=True)
    yield
    print("down", os.getpid(), flush=True)

@app.task(name="version")
def version():
    return {}
"""


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_each_executor_process_has_its_own_lifespan(fleet):
    fleet.write("shop.py", SOURCE.format(1))
    worker = fleet.start("--processes", 2, app="shop")
    assert worker.stop() == 0
    lines = [line.split() for line in worker.log.splitlines()]
    ups, downs = ({line[1] for line in lines if line[0] == word} for word in ("up", "down"))
    assert ups == downs and len(ups) == 2


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_reload_follows_edits_and_outlives_a_broken_one(fleet):
    fleet.write("shop.py", SOURCE.format(1))
    worker = fleet.start("--reload", app="shop")
    assert fleet.app.enqueue("version").result(30) == 1
    fleet.write("shop.py", "def broken(")
    worker.wait_for_log("SyntaxError")
    fleet.write("shop.py", SOURCE.format(2))
    assert fleet.app.enqueue("version").result(30) == 2
    children = worker.descendants()
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def test_a_reloaded_worker_can_be_interrupted_from_its_start_although_the_shell_ignores_sigint():
    child = "import signal; print(signal.getsignal(signal.SIGINT) is signal.SIG_IGN)"
    script = (
        "import signal, subprocess, sys, watchfiles\n"
        "from fairlane.cli.reload import keep_reloading\n"
        "signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
        f"watchfiles.run_process = lambda *_, **__: subprocess.run([sys.executable, '-c', {child!r}])\n"
        "keep_reloading(0)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
