"""Workers are told of a job after its transaction commits, and not before."""

import subprocess
import sys
from contextlib import closing
from queue import SimpleQueue

import pytest

from fairlane.model.lane import Lane
from fairlane.store.hints import DUE, EVERYTHING, LANES
from fairlane.store.joined import lookout
from tests.transactions.callers import path_of
from tests.waiting import until


@pytest.fixture
def next_hint(store):
    """Returns the topic and the group of the next hint."""
    heard = SimpleQueue()

    def next_hint():
        topic, (lane,) = heard.get(timeout=30)
        return topic, lane if lane == EVERYTHING else Lane.parse(lane).group

    with closing(store.listen([LANES, DUE], lambda *hint: heard.put(hint))):
        assert {next_hint(), next_hint()} == {(LANES, EVERYTHING), (DUE, EVERYTHING)}
        yield next_hint


def test_only_committed_jobs_are_announced(ship, caller, next_hint):
    caller.enqueue(ship.using(group="rolled back"))
    caller.rollback()
    caller.enqueue(ship.using(group="ready"))
    caller.commit()
    assert next_hint() == (LANES, "ready")
    caller.enqueue(ship.using(group="later", delay=60))
    caller.commit()
    assert next_hint() == (DUE, "later")


def test_a_program_that_commits_and_ends_still_announces(url, namespace, store_kind, next_hint):
    driver, place = ("sqlite3", path_of(url)) if store_kind == "sqlite" else ("psycopg", url)
    script = f"""
import {driver}, fairlane
from fairlane.store.joined import lookout
lookout._SHORTEST_PAUSE = 60
task = fairlane.App({url!r}, namespace={namespace!r}).task(name="nothing")(lambda: None)
with {driver}.connect({place!r}) as connection:
    task.using(connection=connection, group="last").enqueue()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert next_hint() == (LANES, "last")


def test_rolled_back_jobs_are_watched_within_bounds(app, ship, caller, store, monkeypatch):
    store.open()
    monkeypatch.setattr(lookout, "_MOST_WATCHED", 3)
    for _ in range(5):
        caller.enqueue(ship)
    caller.rollback()
    watcher = app._runtime.store.joiner._lookout
    assert len(watcher._watched) == 3
    monkeypatch.setattr(lookout, "_WATCH_FOR", 0)
    until(lambda: not watcher._watched)
