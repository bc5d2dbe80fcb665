"""Groups share worker time by weight."""

import pytest

from fairlane.scheduler import Fair, Settings
from tests.scheduler.simulation import Simulation, lane


@pytest.fixture
def weights():
    return {}


@pytest.fixture
def worker(seed, weights):
    return Simulation(Fair(Settings(weights=weights)), seed)


def test_a_small_group_is_not_stuck_behind_a_big_one(worker):
    worker.enqueue(lane("big"), 10_000)
    worker.run(1000)
    worker.enqueue(lane("small"), 10)
    assert worker.groups(28).count("small") == 10


@pytest.mark.parametrize(("heavy_job", "light_job"), [(0.05, 0.05), (1, 0.05), (0.05, 1)])
def test_weights_share_time_however_long_the_jobs_are(worker, weights, heavy_job, light_job):
    weights["heavy"] = 3
    worker.enqueue(lane("heavy"), 5000, heavy_job)
    worker.enqueue(lane("light"), 5000, light_job)
    time = worker.time_by_group(5000)
    assert time["heavy"] / time["light"] == pytest.approx(3, rel=0.1)


def test_a_new_weight_counts_from_when_it_is_set(worker, weights):
    for group in "ab":
        worker.enqueue(lane(group), 2000)
    worker.run(1000)
    weights["a"] = 3
    time = worker.time_by_group(600)
    assert time["a"] / time["b"] == pytest.approx(3, rel=0.1)


def test_many_lanes_earn_a_group_no_more_time(worker):
    for task in range(20):
        worker.enqueue(lane("wide", task=str(task)), 100)
    worker.enqueue(lane("narrow"), 2000)
    time = worker.time_by_group(1000)
    assert time["wide"] == pytest.approx(time["narrow"], rel=0.1)


@pytest.mark.parametrize("ran_before", [False, True])
def test_an_idle_group_banks_no_credit(worker, ran_before):
    worker.enqueue(lane("busy"), 3000)
    if ran_before:
        worker.enqueue(lane("idle"), 5)
    worker.run(2000)
    worker.enqueue(lane("idle"), 1000)
    assert worker.groups(100).count("idle") == pytest.approx(50, abs=8)


def test_time_that_nobody_else_wanted_is_not_held_against_a_group(worker):
    worker.enqueue(lane("early"), 1000)
    worker.run(2000)
    for group in ("late", "early"):
        worker.enqueue(lane(group), 200)
    assert worker.groups(100).count("early") == pytest.approx(50, abs=8)


def test_a_group_alone_gets_every_slot_whatever_its_weight(worker, weights):
    weights.update(alone=0.001, absent=1000)
    worker.enqueue(lane("alone"), 400)
    busy = worker.time_by_group(400)["alone"]
    assert busy / worker.slots == pytest.approx(worker.now / 1e6, rel=0.03)


def test_running_dry_between_long_jobs_does_not_clear_a_groups_debt(seed):
    worker = Simulation(Fair(Settings()), seed, slots=1)
    worker.enqueue(lane("steady"), 1000)
    worker.enqueue(lane("sly"), 1, seconds=20)
    assert "sly" in worker.groups(3)
    worker.run(1)
    worker.enqueue(lane("sly"), 1)
    assert "sly" not in worker.groups(150)


def test_within_a_group_the_oldest_job_goes_first(worker):
    lanes = [lane("group", task=task) for task in "abacbbca"]
    for each in lanes:
        worker.enqueue(each, 1)
    assert [each for each, _ in worker.run(99)] == lanes


def test_groups_that_have_come_and_gone_are_forgotten(worker):
    for number in range(4000):
        worker.enqueue(lane(str(number)), 1)
        worker.run(2)
    assert len(worker.scheduler._levels[0]._meters) < 1100
