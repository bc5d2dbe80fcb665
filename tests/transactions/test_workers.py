"""Real workers beside open transactions."""

import time

import pytest

from fairlane.store.joined.lookout import Lookout
from tests.fleet import LEASE, PATIENCE, outcomes


@pytest.mark.parametrize("store_kind", ["postgres"])
@pytest.mark.parametrize("hinted", [True, False])
def test_a_job_that_commits_after_later_ones_have_run_is_still_run(fleet, caller, hinted, monkeypatch):
    if not hinted:
        monkeypatch.setattr(Lookout, "watch", lambda *_: None)
    fleet.start()
    echo = fleet.tasks.echo
    late = caller.enqueue(echo.using(idempotency_key="k"), -1)
    for job in fleet.app.enqueue_many([echo.bind(number) for number in range(200)]):
        job.result(PATIENCE)
    assert not fleet.events("echo", late)
    caller.commit()
    # The lane is kept busy, so the worker never forgets its floor for having emptied it.
    deadline = time.monotonic() + PATIENCE
    while not fleet.events("echo", late):
        assert time.monotonic() < deadline
        fleet.app.enqueue_many([echo.bind(0)] * 20)
    assert late.result(PATIENCE) == -1


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_workers_outlast_a_sqlite_transaction_that_is_longer_than_their_lease(fleet, caller, url):
    workers = [fleet.launch(FAIRLANE_URL=f"{url}?timeout=1") for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    running = fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    job = caller.enqueue(fleet.tasks.echo, 1)
    fleet.open("gate")
    time.sleep(2 * LEASE)  # the transaction itself
    caller.commit()
    assert job.result(PATIENCE) == 1
    running.result(PATIENCE)
    assert outcomes(running) == ["succeeded"]
    for worker in workers:
        assert worker.stop() == 0
        assert "Traceback" not in worker.log
