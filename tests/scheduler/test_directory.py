"""The directory is bounded, and its scheduler is offered just what it holds."""

import pytest

from fairlane.scheduler import Fifo, Settings, directory
from fairlane.scheduler.gates import Gates
from tests.scheduler.simulation import lane


@pytest.fixture
def scheduler():
    return Fifo(Settings())


@pytest.fixture
def known(scheduler, monkeypatch):
    monkeypatch.setattr(directory, "MOST_LANES", 6)
    monkeypatch.setattr(directory, "MOST_LANES_OF_A_GROUP", 3)
    gates = Gates(lambda: Fifo(Settings()))
    return directory.Directory(lambda key, lane: None if lane.task == "foreign" else scheduler, gates)


def learn(known, lanes):
    for rank, each in enumerate(lanes):
        known.learn(each.key, rank, rank)
    return lanes


def drain(known, scheduler):
    picked = []
    while each := scheduler.pick(0):
        picked.append(each)
        known.forget(each.key)
    assert not known
    return picked


def test_a_group_with_many_lanes_crowds_out_only_its_own(known, scheduler):
    small, *wide = learn(known, [lane("small"), *(lane("wide", task=str(n)) for n in range(50))])
    assert drain(known, scheduler) == [small, *wide[-3:]]


def test_when_it_is_full_the_longest_known_lane_makes_way(known, scheduler):
    lanes = learn(known, [lane(str(n)) for n in range(50)])
    assert drain(known, scheduler) == lanes[-6:]


def test_urgent_lanes_displace_lower_ones_and_never_the_reverse(known, scheduler):
    learn(known, [lane(str(n), -50) for n in range(6)])
    urgent = learn(known, [lane(str(n), 50) for n in range(6)])
    learn(known, [lane("late", 0)])
    assert drain(known, scheduler) == urgent


def test_a_lane_that_the_worker_cannot_serve_is_not_kept(known, scheduler):
    learn(known, [lane("group", task="foreign")])
    assert drain(known, scheduler) == []


def test_a_hint_can_only_bring_a_lane_forward_and_a_reading_can_put_it_back(known, scheduler):
    first, second = learn(known, [lane("a"), lane("b")])
    known.hint(first.key, 9, 9)
    assert scheduler.pick(0) == first
    known.learn(first.key, 9, 9)
    assert scheduler.pick(0) == second
    known.hint(first.key, 0, 0)
    assert scheduler.pick(0) == first


def test_ids_are_passed_over_only_at_the_floor_and_until_the_next_hint(known):
    [only] = learn(known, [lane("a")])
    entry = known.get(only.key)
    entry.move_past(entry.floor - 1, b"earlier")
    assert entry.after == b""
    entry.move_past(entry.floor, b"tied")
    assert entry.after == b"tied"
    known.hint(only.key, entry.rank, entry.floor)
    assert entry.after == b""


def test_a_lane_that_makes_way_leaves_its_gate(known):
    [waiting] = learn(known, [lane("waiting")])
    known.gates.shut(known.entry(waiting), "limit", ("topic",), 5, 0)
    learn(known, [lane(str(n)) for n in range(6)])
    assert not known.gates
    assert known.gates.next_timer() is None
