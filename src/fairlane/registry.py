"""What tasks exist in this process."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from fairlane.codec import SignatureCodec, UntypedCodec
from fairlane.errors import InvalidOption, suggestion
from fairlane.model.attempt import TaskPolicy
from fairlane.model.call import Expiry, JobOptions
from fairlane.model.lane import DEFAULT, Lane, check_name
from fairlane.model.naming import importable_name, qualified_name
from fairlane.model.options import Retry, check_retry
from fairlane.model.time import seconds

_ROUTING = ("queue", "priority", "requires")
_OPTIONS = (*_ROUTING, "name", "expires", "retry", "timeout", "on_failure", "isolate", "at_most_once")


@dataclass(eq=False)
class TaskSpec:
    name: str
    function: Callable[..., Any]
    implemented: bool
    codec: SignatureCodec
    routing: JobOptions
    policy: TaskPolicy
    timeout: float | None
    is_async: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_async = inspect.iscoroutinefunction(self.function)

    def implement(self, function: Callable[..., Any]) -> None:
        _check_function(function)
        if self.implemented and qualified_name(function) != qualified_name(self.function):
            raise InvalidOption(
                f'Task "{self.name}" is already implemented by {qualified_name(self.function)}.'
            )
        self.function, self.implemented = function, True
        self.codec = SignatureCodec(self.name, function)
        self.__post_init__()

    def runs_alone(self, timeout: float | None) -> bool:
        """Whether a job needs a process of its own. A thread cannot be stopped, and a process can."""
        return self.policy.isolate or self.policy.at_most_once or (timeout is not None and not self.is_async)


class Registry:
    def __init__(self, include: Iterable[str] = ()) -> None:
        self.tasks: dict[str, TaskSpec] = {}
        self.include = list(include)
        """Modules that a worker imports for their tasks."""

    def add(self, function: Callable[..., Any], options: Mapping[str, Any], *, implemented: bool) -> TaskSpec:
        _check_function(function)
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise InvalidOption(f'Unknown task option "{unknown[0]}".{suggestion(unknown[0], _OPTIONS)}')
        options = {name: value for name, value in options.items() if value is not None}
        if "name" not in options and not hasattr(function, "__name__"):
            raise InvalidOption(f"{function!r} has no name of its own. Give the task one with name=.")
        name = check_name("name", options["name"] if "name" in options else _default_name(function))
        # The same definition may come again, from a notebook's cell or a reloaded module.
        if (earlier := self.tasks.get(name)) and _origin(earlier.function) != _origin(function):
            raise InvalidOption(
                f'Two tasks are named "{name}": {_origin(earlier.function)} and {_origin(function)}.'
            )
        codec = SignatureCodec(name, function)
        expires = Expiry.check(options["expires"]) if "expires" in options else None
        routing = JobOptions(name, codec, expires).using({option: options.get(option) for option in _ROUTING})
        timeout = seconds("timeout", options["timeout"], positive=True) if "timeout" in options else None
        spec = self.tasks[name] = TaskSpec(
            name, function, implemented, codec, routing, _policy(options), timeout
        )
        return spec

    def implemented(self) -> dict[str, TaskSpec]:
        return {name: spec for name, spec in self.tasks.items() if spec.implemented}

    def untyped_options(self, name: str) -> JobOptions:
        """Options for enqueueing by name. A task that is known here keeps its routing."""
        codec = UntypedCodec(check_name("task", name))
        return (
            replace(self.tasks[name].routing, codec=codec) if name in self.tasks else JobOptions(name, codec)
        )

    def codec_of(self, name: str) -> SignatureCodec | UntypedCodec:
        return self.tasks[name].codec if name in self.tasks else UntypedCodec(name)


def _policy(options: Mapping[str, Any]) -> TaskPolicy:
    for flag in ("isolate", "at_most_once"):
        if not isinstance(options.get(flag, False), bool):
            raise InvalidOption(f"{flag} must be True or False, not {options[flag]!r}.")
    retry = check_retry(options.get("retry", Retry()))
    at_most_once = options.get("at_most_once", False)
    if at_most_once and "retry" in options and retry.attempts > 1:
        raise InvalidOption("An at_most_once task is never retried. Leave out retry, or at_most_once.")
    handler = _failure_lane(options["on_failure"]) if "on_failure" in options else None
    return TaskPolicy(retry, at_most_once, options.get("isolate", False), handler)


def _failure_lane(handler: object) -> Lane:
    routing = getattr(handler, "options", None)
    if not isinstance(routing, JobOptions):
        raise InvalidOption(f"on_failure must be a task, not {handler!r}. Decorate it with @app.task.")
    try:
        inspect.signature(handler).bind("id")  # type: ignore[arg-type]
    except TypeError:
        raise InvalidOption(
            f"The on_failure task {routing.task} must take one argument, the job's id."
        ) from None
    return Lane(routing.queue, routing.priority, DEFAULT, routing.task, routing.requires)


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
