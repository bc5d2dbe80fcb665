"""The `async` twins of the calls that wait on the store."""

import asyncio

import pytest

from fairlane import Fail, InvalidArguments, JobCancelled, JobFailed, JobNotFound


def test_jobs_are_enqueued_run_and_awaited_on_the_callers_loop(app):
    loops = set()

    @app.task
    async def double(n: int) -> int:
        loops.add(asyncio.get_running_loop())
        if n < 0:
            raise Fail("negative")
        return 2 * n

    async def main():
        async with app.worker():
            jobs = [await double.aenqueue(1), await app.aenqueue(double.name, args=[2])]
            jobs += await app.aenqueue_many([double.bind(3)])
            jobs += [await app.ajob(jobs[0].id), await double.ajob(jobs[1].id)]
            assert [await job.aresult(30) for job in jobs] == [2, 4, 6, 2, 4]
            with pytest.raises(JobFailed, match="negative"):
                await (await double.aenqueue(-1)).aresult(30)
            with pytest.raises(InvalidArguments):
                await double.aenqueue("one")
        assert loops == {asyncio.get_running_loop()}

    asyncio.run(main())


def test_a_jobs_verbs_have_twins(app):
    async def main():
        job = await app.aenqueue("task")
        with pytest.raises(TimeoutError):
            await job.aresult(0.01)
        assert await job.areschedule(priority=9)
        assert await job.acancel()
        with pytest.raises(JobCancelled):
            await job.aresult()
        assert await job.aretry()
        info = await job.ainfo()
        assert (info.state, info.priority) == ("ready", 9)
        assert await job.adelete()
        with pytest.raises(JobNotFound):
            await job.aresult()

    asyncio.run(main())


def test_the_bulk_verbs_have_twins(app):
    jobs = [app.enqueue("task", group=group) for group in ("acme", "acme", "zeta")]

    async def main():
        assert [info.id async for info in app.jobs.alist(group="acme")] == [job.id for job in jobs[:2]]
        assert await app.jobs.acancel(group="acme") == 2
        assert (await app.jobs.acounts())["cancelled"] == 2
        assert await app.jobs.aretry(state="cancelled") == 2
        assert await app.jobs.adelete(all=True) == 3

    asyncio.run(main())
