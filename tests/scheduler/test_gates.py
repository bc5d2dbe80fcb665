"""Lanes that a limit has shut out wait at its gate, which offers them one at a time."""

from collections import Counter

import pytest

from fairlane.scheduler import Fair, Settings
from fairlane.scheduler.directory import Directory
from fairlane.scheduler.gates import STREAK_TO_DISBAND, Gates
from tests.scheduler.simulation import lane

SETTINGS = Settings(weights={"heavy": 3})


class Blocked:
    """Groups whose lanes all wait at one gate."""

    def __init__(self, groups, until=None):
        self.scheduler, self.gates = Fair(SETTINGS), Gates(lambda: Fair(SETTINGS))
        self.directory = Directory(lambda key, lane: self.scheduler, self.gates)
        for group in groups:
            self.directory.learn(lane(group).key, 0, 0)
            self.deny(lane(group), until)

    def deny(self, lane, until=None):
        self.gates.shut(self.directory.entry(lane), "limit", ("freed",), until, 10)

    def start(self):
        picked = self.scheduler.pick(0)
        self.directory.charge(self.scheduler, picked, 1, 0.05)
        self.gates.passed(self.directory.entry(picked).gate)
        return picked.group

    def offered(self):
        return [entry.lane for entry in self.directory.entries() if entry.shown]


def test_a_shut_gate_offers_nothing_and_an_opened_one_a_single_lane():
    blocked = Blocked(map(str, range(100)))
    blocked.gates.hear("something else")
    assert blocked.scheduler.pick(0) is None
    blocked.gates.hear("freed")
    for _ in range(3):
        assert blocked.offered() == [blocked.scheduler.pick(0)]
        blocked.start()
    blocked.deny(blocked.scheduler.pick(0))
    assert blocked.scheduler.pick(0) is None


@pytest.mark.parametrize("at_once", [1, 10, 50])
def test_freed_slots_go_to_groups_by_weight(at_once):
    blocked, started = Blocked(["light", "heavy", "other"]), Counter()
    for _ in range(500 // at_once):
        blocked.gates.hear("freed")
        started.update(blocked.start() for _ in range(at_once))
        blocked.deny(blocked.scheduler.pick(0))
    assert started == pytest.approx({"heavy": 300, "light": 100, "other": 100}, abs=2)


def test_a_gate_opens_at_its_instant_and_not_before():
    blocked = Blocked("ab", until=500)
    blocked.gates.open_due(499)
    assert (blocked.offered(), blocked.gates.next_timer()) == ([], 500)
    blocked.gates.open_due(500)
    assert (len(blocked.offered()), blocked.gates.next_timer()) == (1, None)


def test_a_gate_that_hears_nothing_is_tried_once_it_is_stale():
    blocked = Blocked("ab")
    blocked.gates.open_stale(tried_before=9, most=64)
    assert not blocked.offered()
    blocked.gates.open_stale(tried_before=10, most=64)
    assert len(blocked.offered()) == 1


def test_when_the_offered_lane_runs_dry_the_next_is_offered():
    blocked = Blocked("abc")
    blocked.gates.hear("freed")
    for _ in range(3):
        [offered] = blocked.offered()
        blocked.directory.forget(offered.key)
    assert not blocked.gates


def test_a_limit_that_no_longer_binds_lets_every_lane_go():
    blocked = Blocked(map(str, range(1000)))
    blocked.gates.hear("freed")
    for _ in range(STREAK_TO_DISBAND + 10):
        if gate := blocked.gates.get("limit"):
            blocked.gates.passed(gate)
    assert not blocked.gates
    assert len(blocked.offered()) == 1000
