"""A worker that cannot renew its lease gives up its slots before another worker can be given them."""

from contextlib import closing

import pytest

from tests.fairness.relay import Relay
from tests.fleet import PATIENCE, is_gone
from tests.waiting import until


def assert_the_slot_changes_hands_without_overlap(fleet, lose_touch):
    job = fleet.tasks.tick_until.enqueue("gate")
    first = fleet.wait_for("start")
    rescuer = fleet.start()
    lose_touch()
    rescuer.wait_for_log("stopped renewing its lease")
    assert is_gone(first.pid)

    second = until(lambda: next(filter(rescuer.ran, fleet.events("start")), None))
    fleet.open("gate")
    job.result(PATIENCE)
    assert max(event.at for event in fleet.events() if event.pid == first.pid) < second.at
    assert fleet.app.limits.usage("only slot").used == {"concurrency": 0}


def test_a_frozen_workers_limited_job_stops_before_its_lease_is_ended(fleet):
    assert_the_slot_changes_hands_without_overlap(fleet, fleet.start().freeze)


@pytest.mark.parametrize("store_kind", ["postgres", "redis"])
def test_a_worker_that_is_cut_off_stops_its_limited_job_before_its_lease_is_ended(fleet, url):
    with closing(Relay(url)) as relay:
        fleet.start(FAIRLANE_URL=relay.url)
        assert_the_slot_changes_hands_without_overlap(fleet, relay.cut)
