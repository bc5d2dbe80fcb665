"""What a running job sees."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, overload
lazy import asyncio

from fairlane.context import Host, host, running
from fairlane.engine import children, signals, steps, streams
from fairlane.engine.journal import Journal
from fairlane.engine.steps import Step
from fairlane.errors import InvalidOption, NotInJob
from fairlane.model.attempt import Assignment
from fairlane.model.call import Call
from fairlane.model.details import MAX_MESSAGE, Progress, printable
from fairlane.model.ids import id_text
from fairlane.model.limits import check_amounts
from fairlane.model.time import Duration, to_datetime
from fairlane.twin import twin


class JobContext:
    def __init__(self, job: Assignment, executor: Host) -> None:
        self._job = job
        self._host = executor

    @property
    def id(self) -> str:
        return id_text(self._job.id)

    @property
    def task(self) -> str:
        return self._job.task

    @property
    def group(self) -> str:
        return self._job.group

    @property
    def queue(self) -> str:
        return self._job.queue

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._job.metadata or {}

    @property
    def attempt(self) -> int:
        """From 1. A run that was snoozed, interrupted or lost does not raise it."""
        return self._job.attempt

    @property
    def scheduled_for(self) -> datetime:
        """When the job was asked to run: its tick, its `run_at`, or when it was enqueued plus its `delay`."""
        return to_datetime(self._job.scheduled_for)

    @property
    def cancelled(self) -> bool:
        """Whether the job should stop. Once this has been true, what the job returns is not recorded."""
        if self._job.stopped:
            self._job.noticed_stop = True
        return self._job.noticed_stop

    def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """Show how far the job is. It never waits, so call it as often as you like."""
        for amount in (done, 0 if total is None else total):
            if not isinstance(amount, int | float) or not abs(amount) < 2**63:
                raise InvalidOption(f"progress takes finite numbers, not {amount!r}.")
        note = None if note is None else printable(str(note), MAX_MESSAGE)
        self._host.report_progress(
            self._job, Progress(_plain(done), None if total is None else _plain(total), note)
        )

    def spend(self, **amounts: float) -> None:
        """Record spending against each of the task's limits that counts the unit. Durable on return."""
        self._host.spend(self._job, check_amounts("spend", amounts)).result()

    async def aspend(self, **amounts: float) -> None:
        await asyncio.wrap_future(self._host.spend(self._job, check_amounts("spend", amounts)))

    def emit(self, value: object) -> None:
        """Add to the job's stream. Durable on return."""
        streams.emit(self._journal, value)

    def step[**P, T](self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call the function and keep its result. When the job runs again, that is returned instead."""
        step = Step(self._journal, name, function)
        if not step.is_done:
            try:
                with step.running():
                    value = function(*args, **kwargs)
            except Exception as error:
                step.fail(error)
                raise
            step.finish(value)
        return step.value  # type: ignore[no-any-return]

    @overload
    async def astep[**P, T](
        self, name: str, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    @overload
    async def astep[**P, T](
        self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    async def astep(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A function that is not async runs on a thread."""
        step = await asyncio.to_thread(Step, self._journal, name, function)
        if not step.is_done:
            try:
                with step.running():
                    if inspect.iscoroutinefunction(function):
                        value = function(*args, **kwargs)
                    else:
                        value = await asyncio.to_thread(function, *args, **kwargs)
                    value = await value if inspect.isawaitable(value) else value
            except Exception as error:
                await asyncio.to_thread(step.fail, error)
                raise
            await asyncio.to_thread(step.finish, value)
        return step.value

    def sleep(self, name: str, duration: Duration) -> None:
        """Suspend the job for this long."""
        steps.sleep(self._journal, name, duration)

    @overload
    def receive[T](self, name: str, *, type: type[T], timeout: Duration | None = None) -> T: ...
    @overload
    def receive(self, name: str, *, type: Any = Any, timeout: Duration | None = None) -> Any: ...
    def receive(self, name: str, *, type: Any = Any, timeout: Duration | None = None) -> Any:
        """The next signal of this name. Suspends the job until there is one, or raises `SignalTimeout`."""
        return signals.receive(self._journal, name, type, timeout)

    @overload
    async def areceive[T](self, name: str, *, type: type[T], timeout: Duration | None = None) -> T: ...
    @overload
    async def areceive(self, name: str, *, type: Any = Any, timeout: Duration | None = None) -> Any: ...
    async def areceive(self, name: str, *, type: Any = Any, timeout: Duration | None = None) -> Any:
        return await twin(signals.receive)(self._journal, name, type, timeout)

    def gather[T](self, name: str, calls: Iterable[Call[T]]) -> list[T]:
        """Run the calls as child jobs, and suspend the job until all succeed or one does not."""
        return children.gather(self._journal, name, calls)

    aemit = twin(emit)
    asleep = twin(sleep)
    agather = twin(gather)

    @property
    def _journal(self) -> Journal:
        return self._host.journal(self._job)


def current() -> JobContext:
    """The context of the job that is running here."""
    if (job := running.get()) is None:
        raise NotInJob("fairlane.current() works only inside a job that a worker is running.")
    return JobContext(job, host.get())


def _plain(number: float) -> float:
    return int(number) if isinstance(number, int) else float(number)
