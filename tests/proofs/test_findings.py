"""What the chaos run and the model have found, each pinned without chance."""

import threading
from contextlib import closing

import pytest

from chaos.proxy import Proxy
from fairlane import App, Retry, current
from fairlane.engine import leases
from fairlane.model.lane import LaneFilter
from fairlane.store import Store, hints
from tests.proofs.wire import Wire
from tests.waiting import until

served = pytest.mark.parametrize("store_kind", ["postgres", "redis"])


@pytest.fixture
def proxy(request, store_kind):
    with closing(Proxy(request.getfixturevalue(f"{store_kind}_server").port)) as opened:
        yield opened


@pytest.fixture
def far(request, store_kind, proxy, namespace):
    """An app that reaches the store through the proxy, and soon gives up on it."""
    server = request.getfixturevalue(f"{store_kind}_server")
    url = server.url.replace(f":{server.port}/", f":{proxy.open('far')}/")
    with closing(App(f"{url}?timeout=0.5", namespace=namespace)) as app:
        yield app


@served
def test_hints_come_again_soon_after_their_connection_has_died_silently(far, proxy, store):
    heard = set()

    def is_heard(name):
        store.backend.publish(hints.RECORDS, f"0 {name}")
        return name in heard

    with closing(far._runtime.store.listen([hints.RECORDS], lambda topic, items: heard.update(items))):
        until(lambda: is_heard("before"))
        with proxy.spoiling(["far"], "drop"):
            store.backend.publish(hints.RECORDS, "0 during")
            until(lambda: proxy.has_silenced("far"))
        until(lambda: is_heard("after"))


@served
def test_an_outage_in_a_durable_call_costs_no_attempt_and_repeats_no_step(far, proxy, app, caplog):
    charges, cut_off = [], threading.Event()

    def charge() -> int:
        charges.append(current().id)
        cut_off.wait(30)
        return 7

    order = far.task(lambda: current().step("charge", charge), name="order", retry=Retry(attempts=1))
    job = app.enqueue(order.name)
    with far.worker():
        until(lambda: charges)
        with proxy.spoiling(["far"], "lose replies"):
            cut_off.set()
            until(lambda: f"Job {job.id} waits for the store" in caplog.text)
        assert job.result(30) == 7
    assert [run.outcome for run in job.info().history] == ["succeeded"]
    assert charges == [job.id]


def test_a_job_whose_take_is_answered_after_its_lease_has_ended_does_not_start(app, store, monkeypatch):
    runs, take = [], Store.take
    note = app.task(lambda: runs.append(current().id), name="note")

    def stall_once(own, lease, *plan):
        taken = take(own, lease, *plan)
        if taken.jobs:
            monkeypatch.setattr(Store, "take", take)
            leases.release(store, lease, leases.live_profiles(store)[0])
            until(lambda: job.info().history and leases.live_profiles(store))
        return taken

    monkeypatch.setattr(Store, "take", stall_once)
    job = note.enqueue()
    with app.worker(lease=2):
        job.result(30)
    assert runs == [job.id]


def test_a_renewal_that_arrives_late_does_not_shorten_the_lease(store):
    wire, profile = Wire(store.backend, is_local=False), leases.Profile("worker", LaneFilter(), {}, {})
    wire.mishap = "sent twice"
    lease = leases.acquire(store, profile, 30)
    assert leases.renew(store, lease, profile, 30)
    wire.mishap = None
    assert leases.renew(store, lease, profile, 30)
    [(_, expires)] = leases.profiles(store)
    for _, deliver in wire.late:
        deliver()
    assert leases.profiles(store)[0][1] == expires


def test_a_retry_whose_reply_is_lost_says_that_it_took_effect_though_the_job_has_moved_on(app):
    job, wire = app.enqueue("task"), Wire(app._runtime.store.backend, is_local=False)
    job.cancel()
    wire.mishap, wire.after = "reply lost", lambda: job.reschedule(priority=1)
    assert job.retry()


def test_a_cancel_whose_reply_is_lost_does_not_undo_a_later_retry(app):
    job, wire = app.enqueue("task"), Wire(app._runtime.store.backend, is_local=False)
    wire.mishap, wire.after = "reply lost", job.retry
    assert job.cancel()
    assert job.info().state == "ready"
