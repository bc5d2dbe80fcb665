"""The backend for `django.tasks`."""

import uuid
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db.transaction import atomic, set_rollback
from django.tasks import signals, task
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist, TaskResultMismatch
from django.test import override_settings
from django.utils import timezone
from store.djangos_tasks import Refused, add, count_orders, fail, introspect, ran
from store.models import Order
from store.tasks import echo

from fairlane import InvalidArguments, JobCancelled, Retry
from fairlane.testing import harness


@pytest.fixture
def sent():
    seen = []

    def note(signal, task_result, **_):
        seen.append((names[signal], task_result.status))

    names = {getattr(signals, f"task_{name}"): name for name in ("enqueued", "started", "finished")}
    for signal in names:
        signal.connect(note)
    yield seen
    for signal in names:
        signal.disconnect(note)


def test_a_result_follows_its_task_from_ready_to_successful(app, sent):
    result = add.enqueue(1, b=2)
    assert (result.status, result.attempts, add.get_result(result.id).status) == ("READY", 0, "READY")
    app.run(burst=True)
    result.refresh()
    assert (result.status, result.return_value, result.attempts) == ("SUCCESSFUL", {"sum": [3]}, 1)
    assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
    found = add.get_result(result.id)
    assert (found.args, found.kwargs, found.backend, found.errors) == ([1], {"b": 2}, "default", [])
    assert sent == [("enqueued", "READY"), ("started", "RUNNING"), ("finished", "SUCCESSFUL")]


def test_async_tasks_and_calls_work_with_a_queue_of_their_own(app):
    Order.objects.create()
    result = async_to_sync(count_orders.aenqueue)()
    app.run(burst=True, queues="mail")
    found = async_to_sync(count_orders.aget_result)(result.id)
    assert (found.return_value, found.task.priority, found.task.queue_name) == (1, 10, "mail")


def test_higher_priorities_run_first(app):
    ran.clear()
    for priority in (-100, 100, 0):
        add.using(priority=priority).enqueue(priority)
    app.run(burst=True, threads=1)
    assert ran == [100, 0, -100]


@pytest.mark.parametrize("use_tz", [True, False])
def test_a_deferred_task_waits_for_its_time(app, use_tz):
    with override_settings(USE_TZ=use_tz), harness(app) as h:
        later = timezone.now() + timedelta(hours=2)
        result = add.using(run_after=later).enqueue(1)
        assert [each.args for each in h.enqueued(add)] == [(1,)]
        assert h.run_for(7100) == [] and len(h.run_for(200)) == 1
        found = add.get_result(result.id)
        assert found.task.run_after == later <= found.started_at


@pytest.mark.parametrize(("how", "kind"), [("own", Refused), ("builtin", KeyError), ("result", TypeError)])
def test_a_failure_is_final_and_names_its_exception(app, sent, how, kind):
    result = fail.enqueue(how)
    app.run(burst=True)
    result.refresh()
    [error] = result.errors
    assert (result.status, error.exception_class) == ("FAILED", kind) and "Traceback" in error.traceback
    assert sent[-1] == ("finished", "FAILED")


def test_fairlanes_options_give_a_task_retries_and_a_tenant(app, sent):
    result = introspect.using(group="acme").using(retry=Retry(attempts=3, backoff=0)).enqueue(succeed_at=3)
    app.run(burst=True)
    result.refresh()
    assert result.return_value == [3, result.id, "RUNNING", "acme"]
    assert (result.attempts, [error.exception_class for error in result.errors]) == (3, [Refused] * 2)
    assert [each for each in sent if each[0] == "finished"] == [("finished", "SUCCESSFUL")]


def slow(): ...


def test_options_come_from_the_backend_and_then_from_the_task(app):
    backend = {"BACKEND": "fairlane.contrib.django.backend.FairlaneBackend"}
    with override_settings(TASKS={"default": backend | {"OPTIONS": {"REQUIRES": "gpu", "timeout": 5}}}):
        with pytest.raises(InvalidTask, match='Did you mean "timeout"'):
            task(slow, fairlane={"timeuot": 7})
        result = task(slow, fairlane={"timeout": 7}).enqueue()
    assert app.job(result.id).info().requires == {"gpu"}
    assert app._runtime.registry.tasks.pop(result.task.module_path).timeout == 7


def test_a_cancelled_job_is_a_failed_task(app):
    result = add.enqueue(1)
    app.job(result.id).cancel()
    result.refresh()
    assert (result.status, result.errors[0].exception_class) == ("FAILED", JobCancelled)


def test_a_result_remembers_its_backend():
    second = add.using(backend="second")
    assert second.get_result(second.enqueue(1).id).backend == "second"


def test_an_id_that_is_no_result_of_the_task_is_refused():
    for id in ("nonsense", str(uuid.uuid4()), echo.enqueue().id):
        with pytest.raises(TaskResultDoesNotExist):
            add.get_result(id)
    with pytest.raises(TaskResultMismatch):
        fail.get_result(add.enqueue(1).id)


def test_what_django_or_the_function_would_refuse_stores_nothing(app):
    with pytest.raises(TypeError, match="Unsupported type"):
        add.enqueue(uuid.uuid4())
    with pytest.raises(InvalidArguments, match="missing a required argument"):
        add.enqueue()
    with pytest.raises(InvalidTask, match="not valid for backend"):
        add.using(queue_name="nowhere")
    assert not list(app.jobs.list())


def test_a_task_follows_the_transaction(app):
    with atomic():
        add.enqueue(1)
        set_rollback(True)
    with atomic():
        kept = add.enqueue(2)
    assert [info.id for info in app.jobs.list()] == [kept.id]
