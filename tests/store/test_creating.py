"""Conformance: creating records, replacing a job's payload, and listing records from a key on."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from fairlane.model.change import Change, Increment
from fairlane.model.state import READY, SCHEDULED
from fairlane.model.stored import Record
from tests.store.test_contract import APPLIED, CONFLICT, FENCED, LEASE, T, add, counts, new


def test_a_created_record_is_read_listed_and_due_like_any_other(store):
    timed, plain = Record.new("a/1", b"\x00\xff", T), Record.new("a/2")
    assert store.apply(Change(create=[plain, timed])) is APPLIED
    assert store.read(["a/1", "a/2"]) == {"a/1": timed, "a/2": plain}
    assert list(store.list_records("a/")) == [timed, plain]
    assert store.due_records("a", T) == [timed]
    assert store.apply(Change().swap(timed, Record.new("a/1"))) is APPLIED
    assert store.due_records("a", T) == []


@pytest.mark.parametrize(
    "earlier",
    [
        Change(put=[Record.new("a/2")]),
        Change(create=[Record.new("a/2")]),
        Change(increment=[Increment("a/2", 1)]),
    ],
    ids=["put", "created", "incremented"],
)
def test_creating_a_record_that_exists_applies_nothing(store, earlier):
    store.apply(earlier)
    before = list(store.list_records("a/"))
    records = [Record.new(f"a/{n}", b"new") for n in (1, 2, 3)]
    assert store.apply(Change(add=[new()], create=records)) is CONFLICT
    assert store.apply(Change(put=[Record.new("a/4")], create=records)) is CONFLICT
    assert (list(store.list_records("a/")), counts(store)) == (before, {})


def test_a_record_is_not_created_by_a_change_that_fails_otherwise(store):
    [job] = add(store, new())
    assert store.apply(Change(add=[job], create=[Record.new("a/1")])) is CONFLICT
    assert store.apply(Change(create=[Record.new("a/1")], lease=LEASE)) is FENCED
    assert store.read(["a/1"]) == {}


def test_a_deleted_record_can_be_created_again_without_its_due_time(store):
    store.apply(Change(create=[Record.new("a/1", due=T)]))
    store.apply(Change(delete=["a/1"]))
    assert store.apply(Change(create=[Record.new("a/1")])) is APPLIED
    assert store.due_records("a", T) == []


def test_of_racing_creators_one_wins_whatever_their_order(store):
    names, barrier = [f"a/{n}" for n in range(50)], Barrier(6)

    def create(number):
        barrier.wait()
        records = [Record.new(name, bytes([number])) for name in names[:: 1 if number % 2 else -1]]
        return store.apply(Change(add=[new()], create=records))

    with ThreadPoolExecutor(6) as pool:
        verdicts = list(pool.map(create, range(6)))
    assert counts(store) == {READY: 1}
    assert {record.value for record in store.read(names).values()} == {bytes([verdicts.index(APPLIED)])}


def test_in_a_batch_only_the_changes_whose_records_exist_conflict(store):
    store.apply(Change(put=[Record.new("a/2")]))
    changes = [Change(create=[Record.new(f"a/{n}")]) for n in (1, 2, 3, 1)]
    assert store.commit(changes) == [APPLIED, CONFLICT, APPLIED, CONFLICT]


def test_a_move_replaces_the_payload_only_if_it_has_one_and_is_applied(store):
    one, other = add(store, new(), new())
    moves = [one.moved(SCHEDULED, T, payload=b"\x00new"), other.moved(SCHEDULED, T)]
    assert store.apply(Change(move=moves)) is APPLIED
    assert store.apply(Change(move=[one.moved(READY, T, payload=b"stale")])) is CONFLICT
    found = store.get([one.id, other.id], payload=True)
    assert (found[one.id].payload, found[other.id].payload) == (b"\x00new", other.payload)


@pytest.mark.parametrize("page", [1, 2, 100])
def test_a_listing_goes_on_after_a_key_and_stays_under_its_prefix(store, page):
    names = ["a/B", "a/b", "a/b c", "a/d", "a/é"]
    store.apply(Change(put=[Record.new(name) for name in [*names, "a0/x", "b/a"]]))

    def after(key):
        return [record.key for record in store.list_records("a/", page, after=key)]

    assert [after(""), after("a/b"), after("a/c"), after("a/é")] == [names, names[2:], names[3:], []]
