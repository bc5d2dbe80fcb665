"""Defining tasks, calling them, and getting their results."""

import asyncio
import functools
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID, uuid4

import pytest

from fairlane import App, FairlaneError, InvalidOption, JobNotFound, Retry, UnknownTask, WorkerError


@dataclass
class Invoice:
    id: UUID
    total: Decimal


def add(a: int, b: int = 1) -> int:
    """Adds."""
    return a + b


async def double(n: int) -> int:
    await asyncio.sleep(0)
    return 2 * n


def test_a_task_is_still_a_plain_function():
    app = App()
    assert app.task(add)(2, b=3) == 5
    assert asyncio.run(app.task(double)(4)) == 8
    assert app.task(add).__doc__ == "Adds."


def test_a_task_is_named_for_its_module_and_function_unless_told_otherwise():
    assert App().task(add).name == f"{__name__}.add"
    assert App().task(name="sum")(add).name == "sum"


def test_sync_and_async_tasks_return_their_results(app):
    jobs = [app.task(add).enqueue(2, b=3), app.task(add).enqueue(2), app.task(double).enqueue(4)]
    assert [job.info().state for job in jobs] == ["ready"] * 3
    app.run(burst=True)
    assert [job.result(0) for job in jobs] == [5, 3, 8]


def test_an_async_function_under_a_sync_decorator_is_awaited(app):
    @app.task
    @functools.wraps(double)
    def wrapped(*args):
        return double(*args)

    job = wrapped.enqueue(4)
    app.run(burst=True)
    assert job.result(0) == 8


def test_arguments_and_results_arrive_typed_through_every_handle(app):
    @app.task
    def tax(invoice: Invoice, *, rate: Decimal) -> Invoice:
        return Invoice(invoice.id, invoice.total * rate)

    invoice = Invoice(uuid4(), Decimal("10.00"))
    job = tax.enqueue(invoice, rate=Decimal("1.2"))
    by_name = app.enqueue(tax.name, args=[invoice], kwargs={"rate": Decimal("1.2")})
    app.run(burst=True)
    for handle in (job, tax.job(job.id), app.job(job.id), tax.job(by_name.id)):
        assert handle.result(0) == Invoice(invoice.id, Decimal("12"))
    assert by_name.result(0) == {"id": str(invoice.id), "total": "12.000"}


def test_arguments_may_be_named_like_options(app):
    @app.task
    def echo(self: str, queue: str, priority: int) -> list:
        return [self, queue, priority]

    job = echo.enqueue(self="me", queue="mail", priority=7)
    app.run(burst=True)
    assert job.result(0) == ["me", "mail", 7]
    assert (job.info().queue, job.info().priority) == ("default", 0)


def test_using_overrides_the_tasks_routing_and_leaves_the_task_unchanged(app):
    task = app.task(add, queue="mail", priority=5, requires="gpu")
    routed = task.using(queue="bulk", group="acme").using(priority=-3, queue=None, metadata={"by": "ann"})
    info, plain = routed.enqueue(1).info(), task.enqueue(1).info()
    assert (info.queue, info.priority, info.group, info.metadata) == ("bulk", -3, "acme", {"by": "ann"})
    assert (plain.queue, plain.priority, plain.group, plain.metadata) == ("mail", 5, "default", {})
    assert info.requires == plain.requires == {"gpu"}


def test_a_task_does_not_hand_out_another_tasks_job(app):
    job = app.task(add).enqueue(1)
    with pytest.raises(JobNotFound, match=r"belongs to the task .*add, not to .*double"):
        app.task(double).job(job.id)


def test_a_declared_task_waits_until_it_is_implemented(app):
    @app.declare(name="math.add", queue="math")
    def stub(a: int, b: int = 1) -> int: ...

    other, job = app.task(double).enqueue(1), stub.enqueue(2)
    with pytest.raises(FairlaneError, match="only declared"):
        stub(2)
    app.run(burst=True)
    assert (other.info().state, job.info().state) == ("succeeded", "ready")

    stub.implement(add)
    app.run(burst=True, queues="math")
    assert job.result(0) == stub(2) == 3


def test_a_sync_stub_may_have_an_async_implementation(app):
    @app.declare(name="math.double")
    def stub(n: int) -> int: ...

    job = stub.implement(double).enqueue(4)
    app.run(burst=True)
    assert job.result(0) == 8


def test_a_task_is_implemented_only_once():
    stub = App().declare(name="math.add")(add).implement(add)
    with pytest.raises(InvalidOption, match="already implemented"):
        stub.implement(double)


def test_a_worker_refuses_a_task_that_it_does_not_implement(tmp_path):
    app = App(f"sqlite:///{tmp_path}/jobs.db")
    app.declare(name="mail.later")(double)
    with pytest.raises(WorkerError, match="implements no task"):
        app.run(burst=True)
    app.task(add, name="mail.send")
    with pytest.raises(WorkerError, match="only declared"):
        app.run(burst=True, tasks="mail.later")
    with pytest.raises(UnknownTask, match=r'Did you mean "mail\.send"'):
        app.run(burst=True, tasks="mail.sned")


def test_two_functions_cannot_share_a_name_but_one_may_be_defined_again():
    app = App()
    app.task(add, name="same")
    app.task(add, name="same")
    with pytest.raises(InvalidOption, match='Two tasks are named "same"'):
        app.task(double, name="same")


def generate():
    yield


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (add, {"qeue": "mail"}, 'Did you mean "queue"'),
        (add, {"name": ""}, "name must not be empty"),
        (add, {"retry": 3}, "must be a Retry"),
        (add, {"timeout": 0}, "timeout must be more than zero"),
        (add, {"isolate": "yes"}, "True or False"),
        (add, {"at_most_once": True, "retry": Retry(attempts=2)}, "never retried"),
        (add, {"on_failure": print}, "must be a task"),
        (add, {"on_failure": App().task(lambda: None)}, r"must take the arguments \(job_id\)"),
        (generate, {}, "is a generator"),
        (functools.partial(add, 1), {}, "has no name"),
        ("mail.send", {}, "Give options by keyword"),
    ],
)
def test_a_bad_definition_is_refused_at_once(function, options, message):
    with pytest.raises(InvalidOption, match=message):
        App().task(function, **options)
