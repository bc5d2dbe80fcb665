from collections import Counter

from fairlane.scheduler import RoundRobin, Settings
from tests.scheduler.simulation import Simulation, lane


def test_groups_take_equal_turns_whatever_their_weights_and_jobs(seed):
    worker = Simulation(RoundRobin(Settings(weights={"a": 5})), seed)
    for group, seconds in {"a": 0.05, "b": 1, "c": 0.001}.items():
        worker.enqueue(lane(group), 100, seconds)
    assert all(sorted(worker.groups(3)) == ["a", "b", "c"] for _ in range(100))


def test_a_small_group_is_not_stuck_behind_a_big_one(seed):
    worker = Simulation(RoundRobin(Settings()), seed)
    worker.enqueue(lane("big"), 10_000)
    worker.run(1000)
    worker.enqueue(lane("small"), 10)
    assert Counter(worker.groups(20)) == {"big": 10, "small": 10}


def test_groups_past_the_active_set_join_in_order_as_others_run_dry(seed):
    worker = Simulation(RoundRobin(Settings(active_groups=2)), seed)
    for group, jobs in {"long": 100, "z": 5, "m": 5, "a": 5, "q": 5}.items():
        worker.enqueue(lane(group), jobs)
    groups = worker.groups(50)
    assert "".join(group for group in groups if group != "long") == "zzzzzmmmmmaaaaaqqqqq"
    assert groups[:36].count("long") >= 15


def test_a_group_that_ran_dry_goes_to_the_back(seed):
    worker = Simulation(RoundRobin(Settings(active_groups=1)), seed)
    for group in "abc":
        worker.enqueue(lane(group), 2)
    assert worker.groups(2) == ["a", "a"]
    worker.enqueue(lane("a"), 2)
    assert "".join(worker.groups(99)) == "bbccaa"


def test_a_group_that_has_had_no_turn_yet_makes_way_for_an_older_one():
    scheduler = RoundRobin(Settings(active_groups=1))
    scheduler.offer(lane("young"), 9)
    assert scheduler.pick(0) == lane("young")
    scheduler.offer(lane("old"), 5)
    assert scheduler.pick(0) == lane("old")
    scheduler.charge(lane("old"), 1, 0.05)
    scheduler.offer(lane("oldest"), 1)
    assert scheduler.pick(0) == lane("old")
