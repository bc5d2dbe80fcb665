"""Higher priorities first, with aging, under every policy."""

import pytest

from fairlane import Priority
from fairlane.scheduler import Fair, Fifo, RoundRobin, Settings
from tests.scheduler.simulation import Simulation, lane

AGING = 1000
LOW, NORMAL, HIGH = (lane(each.name, each.value) for each in (Priority.LOW, Priority.NORMAL, Priority.HIGH))


@pytest.fixture(params=[Fair, Fifo, RoundRobin])
def worker(request, seed):
    return Simulation(request.param(Settings(aging=AGING)), seed)


def shares_after(worker, agings, *lanes):
    """Of 600 starts under a steady HIGH load, once the backlog has waited so many times `aging`."""
    worker.skip_to(agings * AGING)
    worker.enqueue(HIGH, 600)
    groups = worker.groups(600)
    return [groups.count(each.group) / 600 for each in lanes]


def test_young_jobs_go_strictly_by_priority(worker):
    for each in (LOW, HIGH, NORMAL):
        worker.enqueue(each, 50)
    assert worker.groups(999) == ["HIGH"] * 50 + ["NORMAL"] * 50 + ["LOW"] * 50


def test_an_old_backlogs_share_grows_to_one_in_five_and_no_more(worker):
    worker.enqueue(LOW, 1000)
    shares = [shares_after(worker, agings, LOW)[0] for agings in (0.5, 1.01, 2, 4, 1000)]
    assert shares == pytest.approx([0, 0.05, 0.1, 0.2, 0.2], abs=0.005)


def test_several_old_backlogs_have_one_in_five_between_them(worker):
    worker.enqueue(LOW, 1000)
    worker.enqueue(NORMAL, 1000)
    assert shares_after(worker, 1000, LOW, NORMAL) == pytest.approx([0.1, 0.1], abs=0.005)


def test_an_old_backlog_never_takes_two_starts_running_from_urgent_work(worker):
    worker.enqueue(LOW, 2000)
    worker.skip_to(1000 * AGING)
    assert worker.groups(1000) == ["LOW"] * 1000
    worker.enqueue(HIGH, 100)
    groups = worker.groups(120)
    assert groups[0] == "HIGH"
    assert "LOW LOW" not in " ".join(groups)


def test_nothing_is_picked_once_every_lane_is_withdrawn(worker):
    worker.enqueue(LOW, 1)
    worker.enqueue(HIGH, 1)
    assert len(worker.run(3)) == 2
    assert worker.scheduler.pick(worker.now) is None
