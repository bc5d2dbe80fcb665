"""Long arguments and results, which some stores keep apart from their jobs."""

import random
import sqlite3
from contextlib import closing

import pytest
import redis

from fairlane.model.change import Change, Verdict
from fairlane.model.state import READY, SUCCEEDED
from fairlane.model.stored import Record
from fairlane.store.contract import Want
from tests.store.test_contract import LEASE, A, T, add, ids, new

SIZES = [1, 512, 513, 8192, 8193, 200_000]
LONG = random.Random(0).randbytes(max(SIZES))


def payloads(jobs):
    return [job.payload for job in jobs]


@pytest.fixture
def kept_apart(store_kind, url, namespace):
    """Counts the values that the store holds apart."""

    def count():
        if store_kind == "sqlite":
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as file:
                return file.execute(f'SELECT count(*) FROM "fairlane/{namespace}/payloads"').fetchone()[0]
        with redis.from_url(url) as server:
            kinds = "payloads", "results", "incoming"
            return sum(len(server.keys(f"fairlane:{{{namespace}}}:{kind}:*")) for kind in kinds)

    return count


def test_values_of_every_length_come_back_by_every_way(store):
    store.apply(Change(put=[Record.new(LEASE)]))
    jobs = add(store, *(new(rank=T + size, payload=LONG[:size]) for size in SIZES))
    plan = [Want(A, len(jobs), 0)]
    assert store.get(ids(jobs), payload=True) == {job.id: job for job in jobs}
    assert payloads(store.peek(plan).jobs) == payloads(jobs)
    taken = store.take(LEASE, 1, plan).jobs
    assert payloads(taken) == payloads(store.take(LEASE, 1, plan).jobs) == payloads(jobs)

    store.apply(Change(move=[job.moved(SUCCEEDED, T, result=job.payload[::-1]) for job in taken]))
    found = store.get(ids(jobs), payload=True, result=True)
    assert [(found[job.id].payload, found[job.id].result) for job in jobs] == [
        (job.payload, job.payload[::-1]) for job in jobs
    ]


def test_arguments_can_be_rewritten_from_any_length_to_any_other(store):
    [job] = add(store, new())
    for size in [*SIZES, *reversed(SIZES), 200_000, 1]:
        _, rewritten = job.moved(READY, T)
        rewritten.payload = LONG[-size:]
        assert store.apply(Change(move=[(job, rewritten)])) is Verdict.APPLIED
        job = store.get([job.id], payload=True)[job.id]
        assert job.payload == LONG[-size:]


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_long_arguments_that_someone_has_deleted_read_as_none(store, url, namespace):
    add(store, new(payload=LONG))
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as file, file:
        file.execute(f'DELETE FROM "fairlane/{namespace}/payloads"')
    assert payloads(store.peek([Want(A, 1, 0)]).jobs) == [b""]


@pytest.mark.parametrize("store_kind", ["sqlite", "redis"])
def test_a_conflict_a_retry_and_a_removal_leave_no_long_value_behind(store, kept_apart):
    short, long = add(store, new(), new(payload=LONG))
    assert store.apply(Change(add=[new(payload=LONG), short])) is Verdict.CONFLICT
    assert kept_apart() == 1

    store.apply(Change(move=[succeeded := short.moved(SUCCEEDED, T, result=LONG)]))
    store.apply(Change(move=[retried := succeeded[1].moved(READY, T)]))
    assert store.get([short.id], result=True)[short.id].result == b""
    assert kept_apart() == 1

    store.apply(Change(move=[succeeded := long.moved(SUCCEEDED, T, result=LONG)]))
    assert store.apply(Change(remove=[retried[1], succeeded[1]])) is Verdict.APPLIED
    assert kept_apart() == 0
