"""Concurrent `aenqueue` calls share commits."""

import asyncio
import threading

import pytest

from fairlane.store import Store


@pytest.fixture
def commits(monkeypatch):
    """Each commit's number of jobs. None goes through until `commits.allowed` is set."""

    class Commits(list):
        began, allowed = threading.Event(), threading.Event()

    seen, apply = Commits(), Store.apply

    def held(store, change):
        seen.append(len(change.add))
        seen.began.set()
        seen.allowed.wait(30)
        return apply(store, change)

    monkeypatch.setattr(Store, "apply", held)
    return seen


async def pile_up(app, commits, count):
    calls = [asyncio.create_task(app.aenqueue("task"))]
    await asyncio.to_thread(commits.began.wait, 30)
    calls += [asyncio.create_task(app.aenqueue("task", group=f"g{n}")) for n in range(count)]
    await asyncio.sleep(0)
    assert not any(call.done() for call in calls)
    return calls


def test_what_piles_up_during_one_commit_goes_into_the_next(app, commits):
    async def main():
        calls = await pile_up(app, commits, 50)
        commits.allowed.set()
        return await asyncio.gather(*calls)

    jobs = asyncio.run(main())
    assert commits == [1, 50]
    assert [job.info().group for job in jobs[1:]] == [f"g{n}" for n in range(50)]


def test_a_caller_that_gives_up_does_not_disturb_those_it_shared_a_commit_with(app, commits):
    async def main():
        first, impatient, last = await pile_up(app, commits, 2)
        impatient.cancel()
        commits.allowed.set()
        return await asyncio.wait_for(asyncio.gather(first, last), 30)

    assert [job.info().state for job in asyncio.run(main())] == ["ready", "ready"]
