import random

from fairlane.scheduler import Fifo, Settings
from tests.scheduler.simulation import Simulation, lane


def test_jobs_start_in_enqueue_order_whatever_their_group_or_its_weight(seed):
    worker = Simulation(Fifo(Settings(weights={"a": 100})), seed)
    groups = random.Random(seed).choices("abcde", k=500)
    for group in groups:
        worker.enqueue(lane(group), 1)
    assert worker.groups(999) == groups
