"""Runs one job, and turns whatever happens into an `Ending`."""

import asyncio
import os
from collections.abc import Callable
from time import monotonic
from types import CoroutineType
from typing import Any

from fairlane import context
from fairlane.codec.signature import Arguments
from fairlane.engine.prepare import too_large
from fairlane.errors import Fail, InvalidOption, Snooze
from fairlane.model.attempt import (
    DOOMED,
    INTERRUPTED,
    RAISED,
    RETURNED,
    SNOOZED,
    SUSPENDED,
    UNSTARTED,
    Assignment,
    Ending,
)
from fairlane.model.details import Failure, lineage
from fairlane.model.limits import Amounts, check_units
from fairlane.model.time import seconds
from fairlane.registry import TaskSpec
from fairlane.worker.board import OVER

_forks: list[None] = []
"""Grows in a forked child, which is cheaper to see than a new process id."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forks.append(None))


class Runner:
    def __init__(
        self,
        tasks: dict[str, TaskSpec],
        max_payload: int,
        begun: memoryview[float],
        report: Callable[[Ending], None],
    ) -> None:
        self._tasks = tasks
        self._max_payload = max_payload
        self._begun = begun
        self._report = report
        self._forks = len(_forks)

    def run(self, job: Assignment) -> None:
        """In a context of the job's own."""
        started = monotonic()
        if call := self._begin(job, started):
            task, (args, kwargs) = call
            try:
                value = task.function(*args, **kwargs)
                if type(value) is CoroutineType:  # an async function under a sync decorator
                    value = asyncio.run(value)
            except BaseException as error:
                self._end(job, started, _raised(job, error))
            else:
                self._end(job, started, self._returned(job, task, value))

    async def arun(self, job: Assignment) -> None:
        started = monotonic()
        if call := self._begin(job, started):
            task, (args, kwargs) = call
            try:
                value = await task.function(*args, **kwargs)
            except BaseException as error:
                job.noticed_stop = job.stopped
                self._end(job, started, _raised(job, error))
            else:
                self._end(job, started, self._returned(job, task, value))

    def _begin(self, job: Assignment, now: float) -> tuple[TaskSpec, Arguments] | None:
        task = self._tasks.get(job.task)
        if now > job.start_by or job.stopped or not task:
            self._report(Ending(job.ticket, UNSTARTED))
            return None
        self._begun[job.ticket] = now
        context.running.set(job)
        try:
            return task, task.codec.decode(job.payload)
        except BaseException as error:
            self._end(job, now, _doomed(job, error))
            return None

    def _returned(self, job: Assignment, task: TaskSpec, value: Any) -> Ending:
        if value is None or job.noticed_stop:
            return Ending(job.ticket, RETURNED)
        try:
            result = task.codec.encode_result(value)
            if len(result) > self._max_payload:
                raise too_large(f"The result of {task.name} takes", len(result), self._max_payload)
        except BaseException as error:
            # The work is done, so a retry would only do it again.
            return _doomed(job, error)
        return Ending(job.ticket, RETURNED, result=result)

    def _end(self, job: Assignment, started: float, ending: Ending) -> None:
        if len(_forks) != self._forks:  # a child that the job forked must not go on to other jobs
            os._exit(0 if ending.error is None or ending.error.type == "SystemExit" else 1)
        if job.noticed_stop:  # it may have cut its work short
            ending.kind = INTERRUPTED
        elif job.suspension:  # even if the job has swallowed the exception
            ending = Ending(job.ticket, SUSPENDED, suspension=job.suspension)
        ending.started, ending.seconds = started, monotonic() - started
        self._begun[job.ticket] = OVER
        self._report(ending)


def counts_spending(task: TaskSpec, job: Assignment, amounts: Amounts) -> bool:
    """Whether any of the task's limits does. Raises for a unit that none of them has."""
    if not (task.limits and task.limits.units):
        return False
    try:
        check_units(f"The spend of {task.name}", amounts, task.limits.units)
    except InvalidOption as error:
        job.hopeless = error  # each retry would spend again
        raise
    return True


def _raised(job: Assignment, error: BaseException) -> Ending:
    if error.__traceback__ and error.__traceback__.tb_next:
        BaseException.with_traceback(error, error.__traceback__.tb_next)  # without this module's frame
    if isinstance(error, Snooze):
        try:
            return Ending(job.ticket, SNOOZED, snooze=seconds("Snooze's delay", vars(error).get("delay")))
        except InvalidOption as invalid:
            return _doomed(job, invalid)
    kind = DOOMED if isinstance(error, Fail) or error is job.hopeless else RAISED
    return Ending(job.ticket, kind, error=Failure.of(error), lineage=lineage(type(error)))


def _doomed(job: Assignment, error: BaseException) -> Ending:
    """For Fairlane's own refusals, whose tracebacks would say nothing about the job."""
    return Ending(job.ticket, DOOMED, error=Failure.of(error.with_traceback(None)))
