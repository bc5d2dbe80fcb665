"""An app that shares the SQLite file may gather statistics while the queue is nearly empty."""

import sqlite3
from contextlib import closing

import pytest

from fairlane.model.change import Change
from fairlane.model.lane import Lane
from fairlane.model.state import READY, SCHEDULED, SUCCEEDED
from fairlane.model.stored import Record
from fairlane.store.contract import Want
from tests.store.test_contract import LEASE, A, T, add, ids, new

BACKLOG = 20_000


@pytest.fixture
def store_kind():
    return "sqlite"


def test_no_call_reads_the_whole_backlog_after_analyze(store, url, monkeypatch):
    add(store, new(payload=bytes(1000)))
    store.apply(Change(put=[Record.new(LEASE, due=T)]))
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as file:
        file.execute("ANALYZE")
    add(store, *(new(payload=bytes(600)) for _ in range(BACKLOG)))  # all of one rank
    add(store, *(new(Lane("q", 0, str(n), "t").key, state=SCHEDULED, at=2 * T) for n in range(BACKLOG)))
    add(store, new(state=SCHEDULED))
    store.apply(Change(put=[Record.new(f"a/{n}", due=2 * T) for n in range(BACKLOG)]))
    store.close()

    thousands, connect = [], sqlite3.connect

    def counting_steps(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: thousands.append(1), 1000)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting_steps)
    store.promote()
    taken = store.take(LEASE, 1, [Want(A, 20, 0)]).jobs
    moves = [job.moved(SUCCEEDED, T) for job in taken]
    store.apply(Change(move=moves, put=[Record.new("a/1")], delete=["a/2"], lease=LEASE))
    store.apply(Change(remove=[moved for _, moved in moves]))
    store.get(ids(store.find(READY, [A], limit=20)), payload=True)
    store.scan(SCHEDULED, limit=20)
    store.read(["a/3", "a/4"])
    store.first_records(["a/"])
    store.due_records("a", T)
    store.totals(["7"])
    assert len(taken) == 20
    assert 0 < 1000 * len(thousands) < BACKLOG
