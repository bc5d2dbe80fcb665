"""What tasks exist in this process."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from fairlane.codec import SignatureCodec, UntypedCodec
from fairlane.errors import InvalidOption, check_options
from fairlane.model.attempt import TaskPolicy
from fairlane.model.call import Expiry, JobOptions
from fairlane.model.handlers import check_handler
from fairlane.model.lane import check_name
from fairlane.model.limits import Limit
from fairlane.model.naming import importable_name, qualified_name
from fairlane.model.options import Retry, check_retry
from fairlane.model.parameters import unevaluated_signature
from fairlane.model.time import seconds
from fairlane.rules.task_limits import TaskLimits, remember_limit

_ROUTING = ("queue", "priority", "requires")
_OPTIONS = (
    *_ROUTING,
    "name",
    "expires",
    "retry",
    "timeout",
    "on_failure",
    "isolate",
    "at_most_once",
    "limits",
    "cost",
)


Hook = Callable[[], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]]


def check_hook(what: str, function: Callable[..., Any], *parameters: str) -> Callable[..., Any]:
    """A generator function as a maker of context managers."""
    inner, advice = inspect.unwrap(function), f"def {what}({', '.join(parameters)}): ...; yield; ..."
    if not (inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)):
        raise InvalidOption(f"A {what} must be a generator, sync or async, that yields once: {advice}")
    try:
        unevaluated_signature(function).bind(*parameters)
    except TypeError:
        raise InvalidOption(f"A {what} takes {len(parameters)} argument(s): {advice}") from None
    if inspect.isasyncgenfunction(function):
        return asynccontextmanager(function)
    return contextmanager(function) if inspect.isgeneratorfunction(function) else function


@dataclass(eq=False)
class TaskSpec:
    name: str
    function: Callable[..., Any]
    implemented: bool
    codec: SignatureCodec
    routing: JobOptions
    policy: TaskPolicy
    timeout: float | None
    limits: TaskLimits | None
    is_async: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_async = inspect.iscoroutinefunction(self.function)

    def implement(self, function: Callable[..., Any]) -> None:
        _check_function(function)
        if self.implemented and qualified_name(function) != qualified_name(self.function):
            raise InvalidOption(
                f'Task "{self.name}" is already implemented by {qualified_name(self.function)}.'
            )
        self.codec = SignatureCodec(self.name, function, stub=self.codec)
        self.function, self.implemented = function, True
        self.__post_init__()

    def runs_alone(self, timeout: float | None) -> bool:
        """Whether a job needs a process of its own. A thread cannot be stopped, and a process can."""
        return self.policy.isolate or self.policy.at_most_once or (timeout is not None and not self.is_async)


class Registry:
    def __init__(self, include: Iterable[str] = ()) -> None:
        self.tasks: dict[str, TaskSpec] = {}
        self.limits: dict[str, Limit] = {}
        self.lifespans: list[Hook] = []
        self.middleware: list[Hook] = []
        self.include = list(include)
        """Modules that a worker imports for their tasks."""

    def add(self, function: Callable[..., Any], options: Mapping[str, Any], *, implemented: bool) -> TaskSpec:
        _check_function(function)
        check_options("task option", options, _OPTIONS)
        options = {name: value for name, value in options.items() if value is not None}
        if "name" not in options and not hasattr(function, "__name__"):
            raise InvalidOption(f"{function!r} has no name of its own. Give the task one with name=.")
        name = check_name("name", options["name"] if "name" in options else _default_name(function))
        if (earlier := self.tasks.get(name)) and not _redefines(function, earlier.function):
            raise InvalidOption(
                f'Two tasks are named "{name}": {_origin(earlier.function)} and {_origin(function)}. '
                "Give each its own name=."
            )
        limits = self._limits(name, function, options)
        codec = SignatureCodec(name, function)
        expires = Expiry.check(options["expires"]) if "expires" in options else None
        routing = JobOptions(name, codec, limits, task_expires=expires).using(
            {option: options.get(option) for option in _ROUTING}
        )
        timeout = seconds("timeout", options["timeout"], positive=True) if "timeout" in options else None
        spec = self.tasks[name] = TaskSpec(
            name, function, implemented, codec, routing, _policy(options), timeout, limits
        )
        return spec

    def implemented(self) -> dict[str, TaskSpec]:
        return {name: spec for name, spec in self.tasks.items() if spec.implemented}

    def untyped_options(self, name: str) -> JobOptions:
        """Options for enqueueing by name. A task that is known here keeps its routing."""
        if not (task := self.tasks.get(check_name("task", name))):
            return JobOptions(name, UntypedCodec(name))
        # Its arguments may not be what they will arrive as, so their keys and cost are left to the worker.
        return replace(task.routing, codec=UntypedCodec(name), limits=None)

    def codec_of(self, name: str) -> SignatureCodec | UntypedCodec:
        return self.tasks[name].codec if name in self.tasks else UntypedCodec(name)

    def _limits(
        self, name: str, function: Callable[..., Any], options: Mapping[str, Any]
    ) -> TaskLimits | None:
        if not options.get("limits") and "cost" not in options:
            return None
        limits = TaskLimits(name, function, options.get("limits", ()), options.get("cost"))
        others = [task.limits for task in self.tasks.values() if task.limits and task.name != name]
        known: dict[str, Limit] = {}
        for limit in (limit for each in (*others, limits) for limit in each.limits):
            remember_limit(known, limit)
        self.limits = known
        return limits


def _policy(options: Mapping[str, Any]) -> TaskPolicy:
    for flag in ("isolate", "at_most_once"):
        if not isinstance(options.get(flag, False), bool):
            raise InvalidOption(f"{flag} must be True or False, not {options[flag]!r}.")
    retry = check_retry(options.get("retry", Retry()))
    at_most_once = options.get("at_most_once", False)
    if at_most_once and "retry" in options and retry.attempts > 1:
        raise InvalidOption("An at_most_once task is never retried. Leave out retry, or at_most_once.")
    handler = (
        check_handler("on_failure", options["on_failure"], "job_id", least=1)
        if "on_failure" in options
        else None
    )
    return TaskPolicy(retry, at_most_once, options.get("isolate", False), handler)


def _redefines(function: Callable[..., Any], earlier: Callable[..., Any]) -> bool:
    """The same definition may come again from a notebook's cell or a reloaded module; not from a factory."""
    origin = _origin(function)
    made_again = getattr(function, "__code__", None) is getattr(earlier, "__code__", None)
    return origin == _origin(earlier) and "<" not in origin and (function is earlier or not made_again)


def _check_function(function: object) -> None:
    if not callable(function):
        raise InvalidOption(
            f'A task must be a function, not {function!r}. Give options by keyword, as name="...".'
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidOption(f"{qualified_name(function)} is a generator, so calling it would run nothing.")


def _default_name(function: Callable[..., Any]) -> str:
    return f"{importable_name(function.__module__)}.{function.__name__}"


def _origin(function: Callable[..., Any]) -> str:
    return qualified_name(function) if hasattr(function, "__qualname__") else repr(function)
