"""Schedules among real workers that race and die."""

from datetime import timedelta
from itertools import pairwise

from tests.schedules.firing import ticks_of_jobs
from tests.waiting import until


def test_every_tick_is_one_job_however_many_workers_run_and_are_killed(fleet):
    app, call = fleet.app, fleet.tasks.tick.using(group="set").bind()
    workers = [fleet.launch() for _ in range(3)]
    for worker in workers:
        worker.wait_until_ready()
    app.schedules.set("set", call, every=0.02, missed="all", overlap="allow")

    def wait_for_ticks():
        for name in ("set", "declared"):
            goal = sum(app.jobs.counts(group=name).values()) + 10
            until(lambda name=name, goal=goal: sum(app.jobs.counts(group=name).values()) >= goal)

    for worker in workers:
        wait_for_ticks()
        worker.kill()
    last = fleet.start()
    wait_for_ticks()
    assert last.stop() == 0
    for name in ("set", "declared"):
        ticks = ticks_of_jobs(app, group=name)
        assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(seconds=0.02)}
        assert app.schedules.get(name).last_run == ticks[-1]
