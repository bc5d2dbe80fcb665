"""A backend for Django's `django.tasks`. Each of its tasks becomes a task of the project's app."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from django.core.exceptions import ImproperlyConfigured
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, Task, TaskResult, task_backends
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone

from fairlane import task as native
from fairlane.contrib.django import app, results, runtime
from fairlane.contrib.django.attempts import runner_of
from fairlane.errors import InvalidOption, JobNotFound
from fairlane.model.ids import parse_id
from fairlane.model.lane import Lane
from fairlane.model.options import Retry

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task

_adopted: dict[str, tuple[AnyTask, native.Task[..., Any, Any]]] = {}
_DJANGOS_OWN = {"name": "the function's path", "queue": "queue_name", "priority": "priority"}


@dataclass(frozen=True, slots=True, kw_only=True)
class FairlaneTask(AnyTask):
    fairlane: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Options of `@app.task`."""
    job_options: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def using(self, **options: Any) -> Self:
        """Takes Django's options, and also those of Fairlane's `using`, such as `group`."""
        djangos = {
            name: options.pop(name, None) for name in ("priority", "queue_name", "run_after", "backend")
        }
        changes = {name: value for name, value in djangos.items() if value is not None}
        return replace(self, **changes, job_options={**self.job_options, **options})


class FairlaneBackend(BaseTaskBackend):
    """`OPTIONS` are options of `@app.task`, for every task."""

    task_class = FairlaneTask
    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        if not isinstance(self.options, Mapping):
            raise ImproperlyConfigured(f'TASKS["{alias}"]["OPTIONS"] must be a dict.')

    def validate_task(self, task: AnyTask) -> None:
        """Django calls this as each task is defined."""
        super().validate_task(task)
        try:
            self._enqueuer(task)
        except InvalidOption as error:
            raise InvalidTask(f"{task.module_path}: {error}") from None

    def enqueue(self, task: AnyTask, args: Any, kwargs: Any) -> Any:
        self.validate_task(task)
        result = results.pending(task, self.alias, args, kwargs)
        job = self._enqueuer(task).enqueue(*result.args, **result.kwargs)
        result = replace(result, id=job.id)
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult[..., Any]:
        try:
            job = results.load(parse_id(result_id))
        except JobNotFound:
            raise TaskResultDoesNotExist(result_id) from None
        if (name := Lane.parse(job.lane).task) not in _adopted:
            runtime.set_up()
        if name not in _adopted:
            raise TaskResultDoesNotExist(f"{result_id} is a job of {name}, which is no Django task here.")
        return results.of(_adopted[name][0], job)

    def adopt(self, task: AnyTask) -> native.Task[..., Any, Any]:
        name = task.module_path
        if name in _adopted and _adopted[name][0].func is task.func:
            return _adopted[name][1]
        options = {key.lower(): value for key, value in self.options.items()}
        options |= getattr(task, "fairlane", {})
        for option in options.keys() & _DJANGOS_OWN:
            raise InvalidOption(
                f"{option} cannot be set for a Django task, where it is {_DJANGOS_OWN[option]}."
            )
        if _adopted.pop(name, None):  # its module was loaded again
            del runtime.registry.tasks[name]
        # Code that was written for Django's other backends does not expect to be run twice.
        options = {"retry": Retry(attempts=1), **options, "name": name, "queue": task.queue_name}
        made: native.Task[..., Any, Any] = app.task(runner_of(task, type(self)), **options)
        _adopted[name] = task, made
        return made

    def _enqueuer(self, task: AnyTask) -> native.Enqueuer[..., Any]:
        options, when = dict(getattr(task, "job_options", {})), task.run_after
        if when:
            options["run_at"] = when if timezone.is_aware(when) else timezone.make_aware(when)
        if "queue" in options:
            raise InvalidOption("A Django task's queue is given as queue_name.")
        enqueuer = self.adopt(task).using(**options, queue=task.queue_name, priority=int(task.priority))
        if self.alias == DEFAULT_TASK_BACKEND_ALIAS:
            return enqueuer
        return enqueuer.using(metadata={**(enqueuer.options.metadata or {}), results.BACKEND: self.alias})


def adopt_tasks_of(modules: Iterable[str]) -> None:
    """A task that is defined for another backend may yet be sent here, by `using(backend=...)`."""
    if backend := next((each for each in task_backends.all() if isinstance(each, FairlaneBackend)), None):
        for module in modules:
            for value in list(vars(sys.modules[module]).values()):
                if issubclass(type(value), Task):  # isinstance would wake a lazy object
                    backend.adopt(value)
