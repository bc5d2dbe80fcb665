"""Runs a `django.tasks` task as a job: with its context, its signals, and a result that is JSON."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import update_wrapper
from typing import Any

from django.tasks import Task, TaskContext, TaskResult, TaskResultStatus
from django.tasks.signals import task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json

from fairlane.contrib.django import results, runtime
from fairlane.errors import Fail, Snooze
from fairlane.job_context import current
from fairlane.model.details import Details, Failure, lineage
from fairlane.model.ids import parse_id
from fairlane.model.parameters import unevaluated_signature
from fairlane.rules.endings import will_retry


class _Attempt:
    def __init__(self, task: Task[..., Any]) -> None:
        self._task, self._job = task, results.load(parse_id(current().id))
        self.running = results.of(task, self._job)
        self.context = [TaskContext(task_result=self.running)] if task.takes_context else []

    def succeeded(self, value: Any) -> TaskResult[..., Any]:
        done = replace(self.running, status=TaskResultStatus.SUCCESSFUL, finished_at=timezone.now())
        return results.returning(done, value)

    def failed(self, error: Exception) -> TaskResult[..., Any] | None:
        """None if the job will run again."""
        details = Details.decode(self._job.details)
        details.attempts += 1
        policy = runtime.registry.tasks[self._task.module_path].policy
        is_retried = not isinstance(error, Fail) and will_retry(details, policy, lineage(type(error)))
        if is_retried or isinstance(error, Snooze):
            return None
        errors = [*self.running.errors, results.error_of(Failure.of(error))]
        return replace(
            self.running, status=TaskResultStatus.FAILED, finished_at=timezone.now(), errors=errors
        )


def runner_of(task: Task[..., Any], sender: type) -> Callable[..., Any]:
    """A receiver that fails after the work is done is logged, and does not have it done again."""

    def run(*args: Any, **kwargs: Any) -> Any:
        attempt = _Attempt(task)
        task_started.send(sender, task_result=attempt.running)
        try:
            value = normalize_json(task.func(*attempt.context, *args, **kwargs))
        except Exception as error:
            if failed := attempt.failed(error):
                task_finished.send_robust(sender, task_result=failed)
            raise
        task_finished.send_robust(sender, task_result=attempt.succeeded(value))
        return value

    async def arun(*args: Any, **kwargs: Any) -> Any:
        attempt = await asyncio.to_thread(_Attempt, task)
        await task_started.asend(sender, task_result=attempt.running)
        try:
            value = normalize_json(await task.func(*attempt.context, *args, **kwargs))
        except Exception as error:
            if failed := attempt.failed(error):
                await task_finished.asend_robust(sender, task_result=failed)
            raise
        await task_finished.asend_robust(sender, task_result=attempt.succeeded(value))
        return value

    runner: Any = arun if inspect.iscoroutinefunction(task.func) else run
    update_wrapper(runner, task.func, updated=())
    # Django's arguments arrive as JSON, whatever their hints say.
    parameters = list(unevaluated_signature(task.func).parameters.values())[task.takes_context :]
    runner.__signature__ = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return runner  # type: ignore[no-any-return]
