"""Describes a job as `django.tasks` does."""

import builtins
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.conf import settings
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from fairlane import errors
from fairlane.contrib.django import runtime
from fairlane.engine import keys, survey
from fairlane.model.details import Details, Failure
from fairlane.model.info import JobInfo
from fairlane.model.state import State
from fairlane.model.stored import StoredJob
from fairlane.model.time import to_datetime

BACKEND = "django.backend"
"""The key, in a job's metadata, of a backend's alias other than the default."""

_STATUSES = {
    State.RUNNING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
    State.FAILED: TaskResultStatus.FAILED,
    State.CANCELLED: TaskResultStatus.FAILED,
}


def pending(task: Task[..., Any], backend: str, args: Any, kwargs: Any) -> TaskResult[..., Any]:
    """With no id yet. Making it refuses arguments that are not JSON."""
    return TaskResult(
        task=task,
        id="",
        status=TaskResultStatus.READY,
        enqueued_at=timezone.now(),
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=args,
        kwargs=kwargs,
        backend=backend,
        errors=[],
        worker_ids=[],
    )


def load(job_id: bytes) -> StoredJob:
    return survey.load(runtime.store, job_id, payload=True, result=True)


def of(task: Task[..., Any], job: StoredJob) -> TaskResult[..., Any]:
    info, codec = JobInfo.of(job), runtime.registry.tasks[task.module_path].codec
    backend = info.metadata.get(BACKEND, DEFAULT_TASK_BACKEND_ALIAS)
    due = Details.decode(job.details).scheduled_for
    task = task.using(
        priority=info.priority,
        queue_name=info.queue,
        backend=backend,
        run_after=_local(to_datetime(due)) if due else None,
    )
    # Django counts attempts by their workers, and a run that was put off or interrupted is none.
    workers = [run.worker for run in info.history if run.outcome in ("succeeded", "failed")]
    workers += [keys.worker_of(job.lease)] if info.state is State.RUNNING else []
    # History keeps only so many runs, and `context.attempt` must still be right.
    workers[1:1] = [""] * (info.attempt - len(workers))
    failures = [run.error for run in info.history if run.error and run.outcome == "failed"]
    if info.state in (State.FAILED, State.CANCELLED) and info.error and info.error not in failures:
        failures.append(info.error)
    result = replace(
        pending(task, backend, *codec.decode(job.payload)),
        id=info.id,
        status=_STATUSES.get(info.state, TaskResultStatus.READY),
        enqueued_at=_local(info.enqueued_at),
        started_at=_local(info.history[0].started_at if info.history else info.started_at),
        last_attempted_at=_local(info.started_at),
        finished_at=_local(info.finished_at),
        errors=[error_of(failure) for failure in failures],
        worker_ids=workers,
    )
    return returning(result, codec.decode_result(job.result))


def returning(result: TaskResult[..., Any], value: Any) -> TaskResult[..., Any]:
    object.__setattr__(result, "_return_value", value)  # as Django's own backends do
    return result


def error_of(failure: Failure) -> TaskError:
    return TaskError(exception_class_path=_class_path(failure), traceback=failure.traceback or str(failure))


def _class_path(failure: Failure) -> str:
    """A failure keeps the bare name of its type. The traceback has the rest, just before the message."""
    if not failure.traceback and hasattr(errors, failure.type):
        return f"{errors.__name__}.{failure.type}"
    before, found, _ = failure.traceback.rpartition(str(failure)[:500])
    prefix = re.split(r"\s", before)[-1] if found else ""
    return f"{prefix or (f'{builtins.__name__}.' if hasattr(builtins, failure.type) else '')}{failure.type}"


def _local(instant: datetime | None) -> datetime | None:
    return instant if settings.USE_TZ or instant is None else timezone.make_naive(instant)
