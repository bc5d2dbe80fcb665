"""An enqueue inside `atomic()` looks the same whether it joins the transaction or waits for the commit."""

import threading
from contextlib import contextmanager, suppress
from unittest.mock import patch

import pytest
from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.transaction import atomic
from store.models import Order
from store.tasks import count, echo

from fairlane import (
    BacklogFull,
    Debounce,
    DuplicateJob,
    InvalidArguments,
    InvalidOption,
    OnDuplicate,
    StoreUnavailable,
)
from fairlane.contrib.django import runtime

IS_SHARED = "URL" not in settings.FAIRLANE


def stored(app):
    return {info.id for info in app.jobs.list()}


@contextmanager
def rolled_back(using=None):
    with suppress(ZeroDivisionError), atomic(using):
        yield
        raise ZeroDivisionError


def from_another_thread(function):
    made = []
    thread = threading.Thread(target=lambda: made.append(function()))
    thread.start()
    thread.join()
    return made[0]


WAYS = {
    "enqueue": lambda app: count.enqueue(),
    "many": lambda app: app.enqueue_many([count.bind()])[0],
    "by name": lambda app: app.enqueue(count.name),
    "workflow": lambda app: app.enqueue_workflow(count.bind().after(echo.bind())),
    "debounced": lambda app: count.using(debounce=Debounce("key", wait=0.001)).enqueue(),
    "aenqueue": lambda app: async_to_sync(count.aenqueue)(),
    "amany": lambda app: async_to_sync(app.aenqueue_many)([count.bind()])[0],
    "aworkflow": lambda app: async_to_sync(app.aenqueue_workflow)(count.bind().after(echo.bind())),
}


def test_every_kind_of_enqueue_follows_the_transaction(app):
    app.migrate()
    with rolled_back():
        for way in WAYS.values():
            way(app)
    assert not stored(app)
    with atomic():
        handles = [way(app) for way in WAYS.values()]
        ids = [handle.id for handle in handles]
        Order.objects.create()
        assert not stored(app)
    assert ids == [handle.id for handle in handles]
    app.run(burst=True)
    assert [handle.result(0)[0] for handle in handles] == [1] * len(WAYS)


def test_outside_a_transaction_every_kind_is_stored_at_once(app):
    for way in WAYS.values():
        before = stored(app)
        way(app)
        assert stored(app) > before


def test_it_joins_just_when_the_store_is_that_database(app):
    seen = []
    with atomic():
        transaction.on_commit(lambda: seen.append(stored(app)))
        job = echo.enqueue()
    assert seen == [{job.id} if IS_SHARED else set()]


def test_a_job_goes_with_its_savepoint(app):
    with atomic():
        with rolled_back():
            echo.using(idempotency_key="key").enqueue()
        kept = echo.using(idempotency_key="key").enqueue()
        assert kept.created
    assert stored(app) == {kept.id}


@pytest.mark.parametrize(("outer", "inner"), [("default", "other"), ("other", "default")])
def test_with_two_databases_a_job_needs_both_commits(app, outer, inner):
    app.migrate()
    with rolled_back(outer), atomic(inner):
        echo.enqueue()
    with atomic(outer), rolled_back(inner):
        echo.enqueue()
    with atomic(outer):
        with atomic(inner):
            job = echo.enqueue()
        assert not stored(app)
    assert stored(app) == {job.id}


@pytest.mark.parametrize("key", [{"idempotency_key": "key"}, {"debounce": Debounce("key", wait=60)}])
def test_a_duplicate_is_known_before_the_commit(app, key):
    with atomic():
        first, second = echo.using(**key).enqueue(1), echo.using(**key).enqueue(2)
        assert (first.created, second.created, second.id) == (True, False, first.id)
    with atomic():
        third = echo.using(**key).enqueue(3)
        assert (third.created, third.id) == (False, first.id)
    assert stored(app) == {first.id} == {second.id} == {third.id}


def test_refusals_are_raised_by_the_enqueue_and_leave_the_transaction_usable(app):
    strict = echo.using(idempotency_key="key", on_duplicate=OnDuplicate.NO_REUSE)
    first = strict.enqueue()
    app.groups.set("default", max_backlog=1)
    with atomic():
        with pytest.raises(DuplicateJob):
            strict.enqueue()
        with pytest.raises(BacklogFull):
            echo.enqueue()
        with pytest.raises(InvalidArguments):
            echo.enqueue("text")
        Order.objects.create()
    assert Order.objects.count() == 1 and stored(app) == {first.id}


def test_arguments_are_taken_as_they_are_at_the_enqueue(app):
    values = [1]
    with atomic():
        job = app.enqueue("length", [values])
        values.append(2)
    app.task(lambda values: len(values), name="length")
    app.run(burst=True)
    assert job.result(0) == 1


@pytest.mark.parametrize("policy", [OnDuplicate.RETURN_EXISTING, OnDuplicate.NO_REUSE])
def test_a_key_that_is_taken_while_a_job_waits_corrects_its_handle(app, policy):
    keyed = echo.using(idempotency_key="key", on_duplicate=policy)
    with atomic("other"):
        loser, beside = app.enqueue_many([keyed.bind(), echo.bind()])
        winner = from_another_thread(keyed.enqueue)
    assert (loser.id, loser.created, beside.created) == (winner.id, False, True)
    assert stored(app) == {winner.id, beside.id}


def test_a_backlog_that_fills_while_a_job_waits_does_not_lose_it(app):
    app.groups.set("default", max_backlog=1)
    with atomic("other"):
        job = echo.enqueue()
        other = from_another_thread(echo.enqueue)
    assert stored(app) == {job.id, other.id}


def test_a_store_that_fails_after_the_commit_says_that_the_commit_stands(app):
    with (
        patch.object(runtime.store, "apply", side_effect=StoreUnavailable("down")),
        pytest.raises(StoreUnavailable, match="has committed, but its enqueue of store.tasks.echo failed"),  # noqa: RUF043
        atomic("other"),
    ):
        echo.enqueue()


def test_with_autocommit_off_a_job_joins_if_it_can(app):
    app.migrate()
    transaction.set_autocommit(False)
    try:
        job = echo.enqueue()
        connection.rollback()
    finally:
        transaction.set_autocommit(True)
    assert stored(app) == (set() if IS_SHARED else {job.id})


def test_a_job_is_refused_if_django_would_never_report_its_commit(app):
    connections["other"].close()
    with (
        patch.dict(connections["other"].settings_dict, AUTOCOMMIT=False),
        atomic("other"),
        pytest.raises(InvalidOption, match="AUTOCOMMIT is off"),
    ):
        echo.enqueue()
