"""The conformance suite: what every backend must do alike."""

import itertools
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest
from uuid_utils import uuid7

from fairlane.errors import LeaseEnded, UnsupportedFormat
from fairlane.model.change import Change, Increment, Verdict
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.state import FAILED, READY, RUNNING, SCHEDULED, SUCCEEDED
from fairlane.model.stored import ABSENT, Record, StoredJob
from fairlane.store import Store, hints
from fairlane.store.contract import MAX_TAKE_BYTES, Want
from fairlane.store.url import StoreUrl

APPLIED, CONFLICT, FENCED = Verdict.APPLIED, Verdict.CONFLICT, Verdict.FENCED
T = 1_700_000_000_000_001  # sixteen digits, which Lua would round if it printed them
A, B, C = (Lane("q", 0, group, "task").key for group in "abc")
LEASE = "lease/1"


def new(lane=A, rank=T, *, state=READY, at=T, payload=b"\x00\xffpayload"):
    return StoredJob(state, at, "", 1, uuid7().bytes, lane, rank, T, b"\x00details", payload)


def add(store, *jobs):
    assert store.apply(Change(add=list(jobs))) is APPLIED
    return jobs


def counts(store, **filters):
    found = store.counts(LaneFilter(**{name: frozenset(names) for name, names in filters.items()}))
    return {state: number for state, number in found.items() if number}


def ids(jobs):
    return [job.id for job in jobs]


@pytest.fixture
def leased(store):
    store.apply(Change(put=[Record.new(LEASE)]))
    return store


def test_a_job_comes_back_as_it_was_added(store):
    [job] = add(store, new())
    assert store.get([job.id, uuid7().bytes], payload=True) == {job.id: job}
    assert store.get([job.id])[job.id].payload == b""


def test_adding_twice_conflicts_and_counts_once(store):
    [job] = add(store, new())
    assert store.apply(Change(add=[new(), job])) is CONFLICT
    assert store.apply(Change(add=[new(), job], put=[Record.new("a/1")])) is CONFLICT
    assert counts(store) == {READY: 1}
    assert store.read(["a/1"]) == {}


def test_a_move_keeps_the_payload_and_is_fenced_by_the_version(store):
    [job] = add(store, new())
    move = job.moved(SUCCEEDED, T + 1, rank=T + 2, lane=B, details=b"new", result=b"\x00result")
    assert store.apply(Change(move=[move])) is APPLIED
    assert store.apply(Change(move=[job.moved(FAILED, T)])) is CONFLICT
    assert store.get([job.id], result=True) == {job.id: move[1]}
    assert store.get([job.id], payload=True)[job.id].payload == job.payload
    assert counts(store, groups="b") == counts(store) == {SUCCEEDED: 1}

    assert store.apply(Change(move=[move[1].moved(READY, T)])) is APPLIED
    assert store.get([job.id], result=True)[job.id].result == b""


def test_a_removed_job_leaves_nothing(store):
    jobs = add(store, new(), new(state=SCHEDULED))
    assert store.apply(Change(remove=list(jobs))) is APPLIED
    assert store.apply(Change(remove=list(jobs))) is CONFLICT
    assert (store.get(ids(jobs)), counts(store), store.scan(READY)) == ({}, {}, [])
    assert store.promote() == ([], None)


@pytest.mark.parametrize("count", [1, 20, 300])
def test_moving_a_job_that_is_gone_conflicts_and_does_not_bring_it_back(store, count):
    jobs = add(store, *(new() for _ in range(count)))
    store.apply(Change(remove=[jobs[-1]]))
    assert store.apply(Change(move=[job.moved(FAILED, T) for job in jobs])) is CONFLICT
    assert store.get(ids(jobs), payload=True) == {job.id: job for job in jobs[:-1]}


@pytest.mark.parametrize("odd", [0, 1, 299])
def test_one_job_that_differs_from_the_rest_of_its_batch_keeps_its_own_values(store, odd):
    jobs = [new() for _ in range(300)]
    jobs[odd] = StoredJob(SCHEDULED, T + 1, "", 1, uuid7().bytes, B, T + 2, T + 3, b"", b"")
    add(store, *jobs)
    assert store.get(ids(jobs), payload=True) == {job.id: job for job in jobs}
    moves = [job.moved(SUCCEEDED, T, lane=A, rank=T, result=b"same") for job in jobs]
    moves[odd] = jobs[odd].moved(FAILED, T + 4, lane=C, rank=T + 5, details=b"odd")
    assert store.apply(Change(move=moves)) is APPLIED
    assert store.get(ids(jobs), result=True) == {moved.id: moved for _, moved in moves}


@pytest.mark.parametrize("flaw", ["job", "record", "absence", "bound"])
def test_one_unmet_expectation_undoes_the_whole_change(store, flaw):
    job, other, doomed = add(store, new(), new(), new())
    held = Record.new("a/held", b"old")
    store.apply(Change(put=[held, Record.new("a/kept")]))
    change = Change(
        add=[new()],
        move=[job.moved(FAILED, T)],
        remove=[doomed],
        expect_jobs=[other.moved(READY, T)[1] if flaw == "job" else other],
        expect={
            "a/held": held.version + (flaw == "record"),
            "a/kept" if flaw == "absence" else "a/none": ABSENT,
        },
        put=[Record.new("a/held", b"new")],
        delete=["a/kept"],
        increment=[Increment("a/count", 2, high=1 if flaw == "bound" else 2)],
    )
    assert store.apply(change) is CONFLICT
    assert counts(store) == {READY: 3}
    assert [(r.key, r.value) for r in store.list_records("a/")] == [("a/held", b"old"), ("a/kept", b"")]


def test_each_change_of_a_batch_stands_alone(store):
    jobs = add(store, *(new() for _ in range(20)))
    store.apply(Change(move=[jobs[3].moved(READY, T)]))
    changes = [Change(move=[job.moved(SUCCEEDED, T)]) for job in jobs]
    changes.append(Change(increment=[Increment("n/1", 5, high=4)]))
    changes.append(Change(move=[jobs[0].moved(FAILED, T)]))
    changes.append(Change(put=[Record.new("a/1")], lease="lease/none"))
    assert store.commit(changes) == [*[APPLIED] * 3, CONFLICT, *[APPLIED] * 16, CONFLICT, CONFLICT, FENCED]
    assert counts(store) == {READY: 1, SUCCEEDED: 19}


def test_a_change_may_be_larger_than_luas_stack(leased):
    jobs = add(leased, *(new() for _ in range(9000)))
    taken = leased.take(LEASE, T, [Want(A, 9000)]).jobs
    assert ids(taken) == ids(jobs)
    assert leased.apply(Change(move=[job.moved(SUCCEEDED, T) for job in taken])) is APPLIED
    assert len(leased.get(ids(jobs))) == 9000


def test_a_take_that_may_pass_over_ids_does_so_only_at_the_floors_rank(leased):
    later, first, second, last = add(leased, new(A, T + 1), new(), new(), new(A, T + 2))
    assert ids(leased.take(LEASE, T, [Want(A, 1)]).jobs) == [first.id]
    plan = [Want(A, 2, T, first.id)]
    assert ids(leased.peek(plan).jobs) == [second.id, later.id]
    taken = leased.take(LEASE, T + 1, plan)
    assert (ids(taken.jobs), taken.heads) == ([second.id, later.id], {A: last.rank})


def test_take_follows_the_plan_and_then_rank_and_reports_heads(leased):
    late, early, tied, last, other = add(leased, new(A, T + 2), new(A, T), new(A, T), new(A, T + 9), new(B))
    add(leased, new(A, T - 5, state=SCHEDULED))
    taken = leased.take(LEASE, T + 50, [Want(B, 5), Want(C, 1), Want(A, 3)])
    assert ids(taken.jobs) == ids([other, early, tied, late])
    assert taken.heads == {A: last.rank}
    assert {job.id: job for job in taken.jobs} == leased.get(ids(taken.jobs), payload=True)
    assert {(job.state, job.at, job.lease, job.version) for job in taken.jobs} == {
        (RUNNING, T + 50, LEASE, 2)
    }
    assert counts(leased) == {SCHEDULED: 1, READY: 1, RUNNING: 4}


@pytest.mark.parametrize("version", [127, 129, 255, 257])
def test_versions_keep_rising_past_each_width(leased, version):
    [job] = add(leased, new())
    while job.version < version:
        _, job = move = job.moved(SCHEDULED if job.version % 2 else READY, T)
        leased.apply(Change(move=[move]))
    assert leased.take(LEASE, T, [Want(A, 1)]).jobs[0].version == version + 1


def test_a_replayed_take_returns_the_same_jobs(leased):
    add(leased, *(new() for _ in range(6)))
    leased.take(LEASE, T, [Want(A, 1)])
    first = leased.take(LEASE, T + 1, [Want(A, 2)])
    assert leased.take(LEASE, T + 1, [Want(A, 2)]) == first
    assert counts(leased) == {READY: 3, RUNNING: 3}


def test_renewing_a_lease_does_not_forget_its_takes(leased):
    add(leased, new(), new())
    first = leased.take(LEASE, T, [Want(A, 1)])
    assert leased.apply(Change(put=[Record.new(LEASE, b"renewed", T)], lease=LEASE)) is APPLIED
    assert leased.take(LEASE, T, [Want(A, 1)]) == first


def test_an_ended_lease_can_neither_take_nor_write(leased):
    add(leased, new(), new())
    [job] = leased.take(LEASE, T, [Want(A, 1)]).jobs
    leased.apply(Change(delete=[LEASE]))
    with pytest.raises(LeaseEnded):
        leased.take(LEASE, T + 1, [Want(A, 1)])
    assert leased.apply(Change(move=[job.moved(SUCCEEDED, T)], lease=LEASE)) is FENCED
    assert leased.apply(Change(put=[Record.new(LEASE)], lease=LEASE)) is FENCED
    assert counts(leased) == {READY: 1, RUNNING: 1}


def test_a_take_is_bounded_in_bytes(leased):
    add(leased, *(new(payload=bytes(MAX_TAKE_BYTES // 4 + 1)) for _ in range(6)), new(B))
    taken = leased.take(LEASE, T, [Want(A, 6), Want(B, 1)])
    assert (len(taken.jobs), taken.heads) == (4, {A: T, B: T})
    assert counts(leased) == {READY: 3, RUNNING: 4}


def test_peek_shows_what_a_take_would_find_and_changes_nothing(leased):
    late, early, tied, last, other = add(leased, new(A, T + 2), new(A, T), new(A, T), new(A, T + 9), new(B))
    add(leased, new(A, T - 5, state=SCHEDULED), new(C, state=FAILED))
    plan = [Want(B, 5), Want(C, 1), Want(A, 3)]
    seen = leased.peek(plan)
    assert seen == leased.peek(plan) == ([other, early, tied, late], {A: last.rank})
    assert counts(leased) == {SCHEDULED: 1, READY: 5, FAILED: 1}
    taken = leased.take(LEASE, T, plan)
    assert (ids(taken.jobs), taken.heads) == (ids(seen.jobs), seen.heads)
    assert leased.peek(plan) == ([last], {})


def test_a_peek_is_bounded_in_bytes(store):
    add(store, *(new(payload=bytes(MAX_TAKE_BYTES // 4 + 1)) for _ in range(6)), new(B))
    seen = store.peek([Want(A, 6), Want(B, 1)])
    assert (len(seen.jobs), seen.heads) == (4, {A: T, B: T})


def test_racing_takes_never_share_a_job(store, url, namespace):
    jobs = add(store, *(new() for _ in range(600)))

    def drain(number):
        own, lease, taken = Store(StoreUrl.parse(url), namespace), f"lease/{number}", []
        own.apply(Change(put=[Record.new(lease)]))
        while batch := own.take(lease, own.now(), [Want(A, 7)]).jobs:
            taken += ids(batch)
        own.close()
        return taken

    with ThreadPoolExecutor(4) as threads:
        assert sorted(id for taken in threads.map(drain, range(4)) for id in taken) == ids(jobs)


def test_promotion_works_from_both_ends_and_reports_what_is_next(store):
    future = store.now() + 60_000_000
    flood = add(store, *(new(A, T + n, state=SCHEDULED, at=T + n) for n in range(10)))
    retry, _ = add(store, new(B, T - 7, state=SCHEDULED, at=T + 99), new(C, state=SCHEDULED, at=future))
    promoted = store.promote(1)
    assert (sorted(promoted.lanes), promoted.next_due) == ([(A, T), (B, T - 7)], T + 1)
    assert store.get([retry.id]) == {retry.id: retry.moved(READY, retry.at)[1]}
    assert store.promote(100) == ([(A, T + 1)], future)
    assert ids(store.find(READY, [A])) == ids(flood)
    assert counts(store) == {SCHEDULED: 1, READY: 11}


def test_scan_pages_through_lanes_in_code_point_order(store):
    lanes = sorted(
        Lane("q", 0, group, "t").key for group in ["a", "a b", "B", "a/b", "é", "😀", "\uffff", "\0"]
    )
    add(store, *(new(lane, T + n) for lane in lanes for n in (3, 1)), new(C, state=FAILED))
    assert store.scan(READY, limit=3) + store.scan(READY, lanes[2]) == [(lane, T + 1) for lane in lanes]
    assert store.scan(FAILED) == [(C, T)]


def test_find_pages_across_lanes(store):
    a1, a2, a3, b1, b2 = add(store, new(A), new(A), new(A, T + 1), new(B, T - 1), new(B))
    assert ids(store.find(READY, [A, C, B], limit=4)) == ids([a1, a2, a3, b1])
    assert ids(store.find(READY, [A, B], (a1.rank, a1.id))) == ids([a2, a3, b1, b2])
    assert ids(store.find(READY, [B, A], each=1)) == ids([b1, a1])


def test_counts_match_whole_names_only(store):
    names = ["a", "ab", "a_", "a%", "A", "a/t=x", "a\\"]
    for number, name in enumerate(names, 1):
        add(store, *(new(Lane("q", 0, name, "t").key) for _ in range(number)))
    add(store, new(Lane("other", 0, "a", "x").key))
    store.tidy()
    add(store, new(Lane("q", 0, "ab", "t").key, state=FAILED))
    for number, name in enumerate(names, 1):
        assert counts(store, groups=[name], queues=["q"])[READY] == number
    assert counts(store, groups=["a", "ab"], tasks=["t"], queues=["q", "other"]) == {READY: 3, FAILED: 1}
    assert counts(store, tasks=["x"]) == {READY: 1}
    assert counts(store, tasks=[]) == {}


def test_records_are_listed_by_prefix_and_by_due_time(store):
    late, early, never = Record.new("a/1", b"\x00", T + 2), Record.new("a/2", b"", T), Record.new("a/3")
    store.apply(Change(put=[late, early, never, Record.new("ab/1", due=T)]))
    assert list(store.list_records("a/", page=2)) == [late, early, never]
    assert store.due_records("a", T + 2) == [early, late]
    assert store.due_records("a", T + 1) == store.due_records("a", T + 2, 1) == [early]
    store.apply(Change(put=[Record.new("a/1")], delete=["a/2"]))
    assert store.due_records("a", T + 9) == []


def test_first_records_finds_the_least_key_under_each_prefix_and_no_neighbours(store):
    keys = ["o/a/B", "o/a/a", "o/ab/1", "o/a0/1", "o/a./1", "o//9", "o/é/2", "o/é/10", "o/b0/1"]
    records = {key: Record.new(key, key.encode()) for key in keys}
    store.apply(Change(put=list(records.values())))
    assert store.first_records(["o/é/", "o/b/", "o/a/", "o//"]) == {
        "o/a/": records["o/a/B"],
        "o//": records["o//9"],
        "o/é/": records["o/é/10"],
    }
    store.apply(Change(delete=["o/a/B"]))
    assert store.first_records(["o/a/"]) == {"o/a/": records["o/a/a"]}
    assert store.first_records([]) == {}


def test_an_increment_makes_its_record_and_leaves_the_version(store):
    store.apply(Change(increment=[Increment("n/1", 3)]))
    [record] = store.list_records("n/")
    assert store.apply(Change(increment=[Increment("n/1", -3, low=0)])) is APPLIED
    assert store.apply(Change(increment=[Increment("n/1", -1, low=0)])) is CONFLICT
    assert (record.number, store.read(["n/1"])["n/1"]) == (3, Record("n/1", record.version, b""))


def test_racing_writers_are_serialised(store):
    def race(number):
        claimed = store.apply(Change(expect={"k/1": ABSENT}, put=[Record.new("k/1")]))
        # Write skew: each looks at the other's record and writes its own.
        skewed = store.apply(
            Change(expect={f"s/{number % 2}": ABSENT}, put=[Record.new(f"s/{1 - number % 2}")])
        )
        counted = [store.apply(Change(increment=[Increment("n/1", 1, high=25)])) for _ in range(10)]
        return claimed is APPLIED, skewed is APPLIED, counted.count(APPLIED)

    store.open()
    with ThreadPoolExecutor(8) as threads:
        claims, _, increments = zip(*threads.map(race, range(8)), strict=True)
    assert (sum(claims), sum(increments), len(list(store.list_records("s/")))) == (1, 25, 1)


def test_hints_reach_another_connection(store, url, namespace):
    heard = queue.SimpleQueue()
    listener = store.listen([hints.LANES, hints.FINISHED], lambda topic, items: heard.put((topic, items)))
    assert [heard.get(timeout=10)[1] for _ in range(2)] == [{hints.EVERYTHING: 0}] * 2
    other = Store(StoreUrl.parse(url), namespace)
    [job] = add(other, new())
    other.apply(Change(move=[job.moved(SUCCEEDED, T)]))
    assert [heard.get(timeout=10) for _ in range(2)] == [
        (hints.LANES, {A: T}),
        (hints.FINISHED, {job.id.hex(): 0}),
    ]
    listener.close()
    other.close()


def test_namespaces_are_apart_even_by_letter_case(store, url, namespace):
    [job] = add(store, new())
    other = Store(StoreUrl.parse(url), namespace.upper())
    assert (other.get([job.id]), counts(other)) == ({}, {})
    other.close()


def test_many_can_create_the_schema_at_once(url, namespace):
    stores = [Store(StoreUrl.parse(url), namespace) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda store: add(store, new()), stores))
    assert counts(stores[0]) == {READY: 8}
    for store in stores:
        store.close()


def test_a_newer_format_is_refused_by_name(store, store_kind, url, namespace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(f"fairlane.store.{store_kind}.backend.FORMAT", 7)
        store.backend.migrate()
    with pytest.raises(UnsupportedFormat, match=r"has format 7.*up to 1\. Upgrade"):
        store.scan(READY)


def test_a_commit_gets_ahead_of_a_worker_that_keeps_taking_its_jobs(leased, monkeypatch):
    jobs, apply, sequence = (
        add(leased, *(new(rank=T + n) for n in range(200))),
        leased.apply,
        itertools.count(1),
    )

    def after_a_take(change):
        leased.take(LEASE, next(sequence), [Want(A, 1)])
        return apply(change)

    monkeypatch.setattr(leased, "apply", after_a_take)
    verdicts = leased.commit([Change(move=[job.moved(FAILED, T)]) for job in jobs])
    assert verdicts.count(APPLIED) == counts(leased)[FAILED] > 180
