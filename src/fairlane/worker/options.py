"""A worker's options, checked."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypedDict

from fairlane.errors import InvalidOption, UnknownTask, WorkerError, check_options, suggestion
from fairlane.model.lane import LaneFilter, check_names
from fairlane.model.options import whole_number
from fairlane.model.time import Duration, seconds
from fairlane.registry import Registry
from fairlane.scheduler import Fair, Fifo, RoundRobin, Scheduler, Settings

Names = str | Iterable[str] | None
Policy = Callable[[Settings], Scheduler]

POLICIES: dict[str, Policy] = {"fair": Fair, "round-robin": RoundRobin, "fifo": Fifo}
# In code, the command line's singular spellings work too.
_PLURALS = {"queue": "queues", "task": "tasks", "group": "groups", "capability": "capabilities"}


class WorkerArguments(TypedDict, total=False):
    processes: int | Literal["auto"]
    threads: int
    coroutines: int
    queues: Names
    tasks: Names
    groups: Names
    capabilities: Names
    scheduler: str | Policy
    aging: Duration
    active_groups: int
    lease: Duration
    grace: Duration
    max_memory: int | None
    burst: bool
    health_port: int | None
    health_host: str


@dataclass(frozen=True)
class WorkerOptions:
    serves: LaneFilter
    processes: int
    threads: int
    coroutines: int
    policy: Policy
    settings: Settings
    lease: float
    grace: float
    max_memory: int | None
    """In bytes."""
    burst: bool
    health: tuple[str, int] | None

    @staticmethod
    def check(registry: Registry, arguments: Mapping[str, Any]) -> WorkerOptions:
        given = {_PLURALS.get(name, name): value for name, value in arguments.items() if value is not None}
        check_options("worker option", given, WorkerArguments.__annotations__)
        processes = given.get("processes", 0)
        processes = (
            _usable_cpus() if processes == "auto" else whole_number("processes", processes, least=0, most=512)
        )
        megabytes = whole_number("max_memory", given["max_memory"]) if "max_memory" in given else None
        if megabytes and not processes:
            raise InvalidOption("max_memory replaces executor processes, so it needs processes=1 or more.")
        return WorkerOptions(
            serves=_serves(registry, given),
            processes=processes,
            threads=whole_number("threads", given.get("threads", 8), most=10_000),
            coroutines=whole_number("coroutines", given.get("coroutines", 100), most=100_000),
            policy=_policy(given.get("scheduler", "fair")),
            settings=Settings(
                aging=seconds("aging", given.get("aging", 60), positive=True),
                active_groups=whole_number("active_groups", given.get("active_groups", 100)),
            ),
            lease=_lease(given.get("lease", 30)),
            grace=seconds("grace", given.get("grace", 25)),
            max_memory=megabytes and megabytes * 2**20,
            burst=bool(given.get("burst")),
            health=_health(given),
        )

    def summary(self) -> str:
        serves = self.serves
        filters = {"queues": serves.queues, "groups": serves.groups, "capabilities": serves.capabilities}
        return (
            f"{len(serves.tasks or ())} task(s), {self.processes} process(es) of {self.threads} threads and "
            f"{self.coroutines} coroutines"
        ) + "".join(f"; {what} {', '.join(sorted(names))}" for what, names in filters.items() if names)


def _serves(registry: Registry, given: Mapping[str, Any]) -> LaneFilter:
    def names(singular: str) -> frozenset[str] | None:
        return check_names(singular, given.get(_PLURALS[singular], ())) or None

    implemented = registry.implemented()
    for name in sorted(names("task") or ()):
        if name in registry.tasks and name not in implemented:
            raise WorkerError(f'Task "{name}" is only declared here. Include the module that implements it.')
        if name not in implemented:
            raise UnknownTask(name, implemented)
    if not implemented:
        raise WorkerError(
            "The app implements no task. Name the modules that hold them in App(include=[...])."
        )
    tasks = names("task") or frozenset(implemented)
    return LaneFilter(names("queue"), tasks, names("group"), names("capability") or frozenset())


def _health(given: Mapping[str, Any]) -> tuple[str, int] | None:
    if "health_port" not in given:
        return None
    return str(given.get("health_host", "127.0.0.1")), whole_number(
        "health_port", given["health_port"], most=65_535
    )


def _lease(value: object) -> float:
    if (lease := seconds("lease", value)) < 0.5:
        raise InvalidOption(f"lease must be at least half a second, not {value!r}.")
    return lease


def _policy(value: str | Policy) -> Policy:
    if not isinstance(value, str):
        policy: Any = value
    elif (name := value.strip().lower().replace("_", "-")) in POLICIES:
        policy = POLICIES[name]
    elif ":" in value:
        module, _, name = value.partition(":")
        try:
            policy = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise InvalidOption(f'Cannot load the scheduler "{value}": {error}.') from error
    else:
        raise InvalidOption(
            f'Unknown scheduler "{value}".{suggestion(value, POLICIES)} '
            f"Use {', '.join(POLICIES)} or module:Class."
        )
    if missing := [name for name in vars(Scheduler) if name[0] != "_" and not hasattr(policy, name)]:
        raise InvalidOption(
            f"The scheduler {value!r} lacks the method {missing[0]}(). See fairlane.scheduler.Scheduler."
        )
    return policy  # type: ignore[no-any-return]


def _usable_cpus() -> int:
    """Within this process's affinity and its container's quota."""
    cpus = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cpus = min(cpus, math.ceil(quota / period))
    return cpus
