"""The harness that users test their own code with."""

import asyncio
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

import fairlane
from fairlane import App, Arg, Budget, Priority, Quota, Retry, SignalTimeout, WorkerError

START = datetime(2030, 1, 30, 12, tzinfo=UTC)


@pytest.fixture
def app():
    return App("postgresql://never-used.invalid/db")


@pytest.fixture
def h(app):
    with fairlane.testing.harness(app, start=START) as opened:
        yield opened


def test_jobs_run_in_this_thread_under_its_mocks(app, h):
    @app.task(timeout=5, requires="gpu", queue="q")
    def send(to: str, *, copies: int = 1):
        return threading.get_ident(), sys.getrecursionlimit()

    job = send.enqueue("a@example.com", copies=2)
    assert [(each.args, each.kwargs) for each in h.enqueued(send)] == [(("a@example.com",), {"copies": 2})]
    with patch("sys.getrecursionlimit", return_value=7):
        assert [info.state for info in h.drain()] == ["succeeded"]
    assert job.result(0) == (threading.get_ident(), 7)
    assert not h.enqueued(send) and len(h.enqueued(send, state=None)) == 1
    with pytest.raises(fairlane.NotInJob):
        fairlane.current()


def test_the_app_gets_its_own_store_back(app):
    with fairlane.testing.harness(app):
        assert app.url.startswith("sqlite:")
    assert app.url == "postgresql://never-used.invalid/db"


def test_the_clock_moves_delays_retries_and_expiry(app, h):
    @app.task(retry=Retry(backoff=100))
    def flaky():
        assert fairlane.current().attempt == 2

    job, stale = flaky.using(delay=3600).enqueue(), flaky.using(delay=7200, expires=60).enqueue()
    assert h.drain() == []
    h.advance(3600)
    assert [info.state for info in h.drain()] == ["scheduled"]
    assert stale.info().state == "cancelled"
    h.advance(timedelta(seconds=100))
    h.drain()
    assert job.info().state == "succeeded"
    assert job.info().finished_at >= START + timedelta(seconds=3700)


def test_the_clock_moves_windows_and_budget_periods(app, h):
    limits = [Quota("q", rate=2, window=60), Budget("b", hard={"n": 3}, period="month")]
    task = app.task(lambda: fairlane.current().spend(n=1), name="t", limits=limits, cost={"n": 1})
    *_, last = app.enqueue_many([task.bind()] * 5)
    assert (len(h.drain()), last.explain().reason) == (2, "quota")
    h.advance(61)
    assert (len(h.drain()), last.explain().reason) == (1, "budget")
    assert len(h.run_for(timedelta(days=2))) == 2
    assert last.info().started_at.date().isoformat() == "2030-02-01"


@pytest.mark.parametrize(("missed", "runs"), [("once", 1), ("skip", 0), ("all", 5)])
def test_a_jump_misses_ticks_and_running_for_a_time_does_not(app, h, missed, runs):
    task = app.task(lambda: fairlane.current().scheduled_for.hour, name="t")
    app.schedule("hourly", task.bind(), cron="30 * * * *", missed=missed)
    h.advance(5 * 3600)
    assert len(h.drain()) == runs
    assert [app.job(info.id).result(0) for info in h.run_for(3 * 3600)] == [17, 18, 19]


def test_order_follows_priority_pauses_and_ordered_quotas(app, h):
    ran, serial = [], Quota("serial", per=Arg("account"), ordered=True)
    plain = app.task(lambda name: ran.append(name), name="plain")
    app.task(lambda account, n: ran.append(n), name="ordered", limits=serial)
    app.groups.pause("held")
    plain.using(group="held").enqueue("held")
    for n in range(3):
        app.enqueue("ordered", ["a", n])
    plain.using(priority=Priority.HIGH).enqueue("urgent")
    h.drain()
    assert ran == ["urgent", 0, 1, 2]


def test_durable_jobs_and_workflows_run_through(app, h):
    double = app.task(lambda n: 2 * n, name="double")

    @app.task
    async def order() -> int:
        ctx = fairlane.current()
        await ctx.asleep("cool-off", 3600)
        with pytest.raises(SignalTimeout):
            await ctx.areceive("approval", timeout=86400)
        return sum(await ctx.agather("parts", [double.bind(1), double.bind(2)]))

    flow = app.enqueue_workflow(double.bind(order.bind().output))
    h.run_for(timedelta(days=1))
    assert flow.info().state == "running"
    h.run_for(timedelta(hours=2))
    assert flow.result(0) == 12


def test_an_async_test_has_jobs_on_its_own_loop(app, h):
    @app.task
    async def where() -> int:
        return id(asyncio.get_running_loop())

    async def main():
        job = await where.aenqueue()
        await h.adrain()
        assert await job.aresult(0) == id(asyncio.get_running_loop())

    asyncio.run(main())


def test_drain_in_an_async_test_says_what_to_call_instead(app, h):
    @app.task
    async def work(): ...

    async def main():
        work.enqueue()
        h.drain()

    with pytest.raises(WorkerError, match="await adrain"):
        asyncio.run(main())


@pytest.mark.parametrize("is_async", [False, True])
def test_propagate_raises_the_jobs_own_exception_once_it_is_recorded(app, h, is_async):
    def fail():
        raise KeyError("broken")

    async def afail():
        fail()

    job = app.task(afail if is_async else fail, name="t").enqueue()
    with pytest.raises(KeyError, match="broken"):
        h.drain(propagate=True)
    assert (job.info().state, job.info().attempt) == ("scheduled", 1)


def test_propagate_passes_over_a_job_that_is_put_off_but_not_one_whose_arguments_do_not_fit(app, h):
    @app.task(name="t")
    def later(n: int):
        if n:
            raise fairlane.Snooze(60)
        fairlane.current().sleep("nap", 60)

    app.enqueue_many([later.bind(0), later.bind(1)])
    assert len(h.drain(propagate=True)) == 2
    app.enqueue("t", ["one"])
    with pytest.raises(fairlane.JobFailed, match='Argument "n"'):
        h.drain(propagate=True)


def test_jobs_that_never_end_are_an_error(app, h):
    again = app.task(lambda: again.enqueue() and None, name="again")
    again.enqueue()
    with pytest.raises(WorkerError, match="still due after 20 runs"):
        h.drain(limit=20)


def test_the_pytest_fixture_finds_the_app(tmp_path):
    (tmp_path / "shop.py").write_text(
        "import fairlane\napp = fairlane.App()\none = app.task(lambda: 1, name='one')\n"
    )
    (tmp_path / "pytest.ini").write_text("[pytest]\nfairlane_app = shop:app\n")
    (tmp_path / "test_shop.py").write_text(
        "def test_it(fairlane_harness):\n"
        "    from shop import one\n"
        "    job = one.enqueue()\n"
        "    fairlane_harness.drain()\n"
        "    assert job.result(0) == 1\n"
    )
    ran = subprocess.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "--import-mode=importlib"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout  # it is 5 if no test ran
    assert not (tmp_path / "fairlane.db").exists()
