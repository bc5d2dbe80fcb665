"""With every kind of connection, a job exists if and only if the caller commits."""

from uuid import UUID

import pytest

from fairlane import InvalidOption
from tests.transactions.callers import EVERY_KIND, open_caller

pytestmark = pytest.mark.parametrize(("store_kind", "kind"), EVERY_KIND)

AWKWARD = "a'b\"c\\d,{e} %s %(f)s ?$1 :g NULL é😀"


def ids(app):
    return {job.id for job in app.jobs.list()}


def test_a_job_commits_and_rolls_back_with_the_callers_row(app, ship, orders, caller):
    # On SQLite this is the store's first use, with the caller holding the write lock.
    for end in (caller.rollback, caller.commit, caller.rollback):
        caller.execute(orders.insert)
        job = caller.enqueue(ship)
        if end == caller.commit:
            kept = job
        end()
    assert (orders.count(), ids(app)) == (1, {kept.id})
    assert app.jobs.counts()["ready"] == 1


def test_an_enqueue_that_is_the_transactions_first_statement_is_not_committed(app, ship, caller):
    assert not ids(app)
    caller.enqueue(ship)
    assert not ids(app)
    caller.rollback()
    assert not ids(app)


def test_keys_and_awkward_text_arrive_intact(app, ship, orders, caller, store):
    keyed = ship.using(group=AWKWARD, idempotency_key=AWKWARD, expires=60)
    first, other, twin = caller.enqueue_many(app, [keyed.bind(AWKWARD), ship.bind(), keyed.bind()])
    again = caller.enqueue(keyed)
    latest = caller.enqueue(keyed.using(on_duplicate="allow_reuse"))
    caller.execute(orders.insert)
    caller.commit()
    assert [job.created for job in (first, other, twin, again, latest)] == [True, True, False, False, True]
    assert first == twin == again
    assert (orders.count(), ids(app)) == (1, {first.id, other.id, latest.id})
    assert first.info().group == AWKWARD
    (stored,) = store.get([UUID(first.id).bytes], payload=True).values()
    assert AWKWARD.encode() in stored.payload
    assert keyed.enqueue() == latest


def test_another_database_is_refused_and_its_transaction_goes_on(app, ship, url, kind, tmp_path):
    elsewhere = f"sqlite:///{tmp_path}/other.db" if "sqlite" in url else f"{url.rpartition('/')[0]}/template1"
    with open_caller(elsewhere, kind) as caller:
        with pytest.raises(InvalidOption, match=r"connection is to .*(other\.db|template1).*the store is"):
            caller.enqueue(ship)
        caller.execute("SELECT 1")
        caller.commit()
    assert not ids(app)
