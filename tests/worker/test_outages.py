"""Workers ride out a restart of their store's server."""

import time

import pytest

from tests import servers
from tests.fleet import LEASE, PATIENCE, outcomes


@pytest.fixture(params=["postgres", "redis"])
def server(request):
    with getattr(servers, request.param)() as running:
        yield running


@pytest.fixture
def url(server):
    return server.url


def test_a_worker_reconnects_and_records_what_ended_while_the_store_was_away(fleet, server):
    worker = fleet.start()
    job = fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    server.stop()
    fleet.open("gate")
    fleet.wait_for("end")
    server.start()
    job.result(PATIENCE)
    assert outcomes(job) == ["succeeded"]
    assert fleet.tasks.echo.enqueue(1).result(PATIENCE) == 1
    assert worker.stop() == 0
    assert "Traceback" not in worker.log


def test_an_outage_longer_than_the_lease_is_not_taken_for_dead_workers(fleet, server):
    lease = 2 * LEASE
    workers = [fleet.launch("--threads", 1, lease=lease) for _ in range(2)]
    jobs = [fleet.tasks.hold.enqueue("gate") for _ in workers]
    fleet.wait_for("start", count=2)
    server.stop()
    time.sleep(lease + 0.5)  # the outage itself
    # One worker finds the store again while the other's lease is still overdue.
    early, late = workers
    late.freeze()
    server.start()
    fleet.tasks.ahold.enqueue("gate")
    assert early.ran(fleet.wait_for("start", count=3))
    time.sleep(1)  # long enough for it to look for expired leases
    late.thaw()
    fleet.open("gate")
    for job in jobs:
        job.result(PATIENCE)
        assert outcomes(job) == ["succeeded"]
    assert not any("stopped renewing" in worker.log for worker in workers)


def test_a_worker_says_that_the_store_is_away_and_can_still_be_stopped(fleet, server):
    worker = fleet.start(FAIRLANE_URL=f"{server.url}?timeout=1")
    server.stop()
    worker.wait_for_log("Trying again")
    server.start()
    worker.wait_for_log("The store answers again")
    server.stop()
    assert worker.stop() == 0
    assert "Traceback" not in worker.log
