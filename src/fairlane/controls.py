"""Pausing and group settings: `app.queues`, `app.tasks` and `app.groups`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict, Unpack

from msgspec.structs import asdict, replace

from fairlane.engine import census, controls, stats
from fairlane.engine.intake import Intake
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, check_options
from fairlane.model.lane import check_name
from fairlane.model.limits import check_amount
from fairlane.model.options import whole_number
from fairlane.model.overview import GroupInfo, GroupLoad, Page, QueueInfo, TaskInfo, first_page
from fairlane.twin import twin


class Switches:
    """Pauses are stored. Running jobs finish, enqueues go on, and workers obey within a second."""

    def __init__(self, runtime: Runtime, scope: controls.Scope) -> None:
        self._runtime = runtime
        self._scope: controls.Scope = scope

    def pause(self, name: str | Callable[..., Any]) -> None:
        self._change(name, paused=True)

    def resume(self, name: str | Callable[..., Any]) -> None:
        self._change(name, paused=False)

    def paused(self) -> list[str]:
        return [
            name for name, each in controls.read_all(self._runtime.store, self._scope).items() if each.paused
        ]

    apause = twin(pause)
    aresume = twin(resume)
    apaused = twin(paused)

    def _change(self, name: object, **fields: object) -> None:
        name = check_name(self._scope, getattr(name, "name", name) if callable(name) else name)
        controls.update(self._runtime.store, self._scope, name, lambda control: replace(control, **fields))


class Queues(Switches):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, "queue")

    def list(self) -> Sequence[QueueInfo]:
        """Those that have jobs, are paused, or belong to a known task."""
        return census.queues(self._runtime.store, self._runtime.registry)

    alist = twin(list)


class Tasks(Switches):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, "task")

    def list(self) -> Sequence[TaskInfo]:
        """Those that have jobs, are paused, are defined here, or that a worker has had."""
        return census.tasks(self._runtime.store, self._runtime.registry)

    def intake(self, name: str, *, allow_unknown: bool = False) -> Intake:
        """What makes calls of this task from JSON values or text, for `app.enqueue_many`."""
        return Intake(self._runtime, name, allow_unknown=allow_unknown)

    alist = twin(list)
    aintake = twin(intake)


class GroupOptions(TypedDict, total=False):
    """What is left out stays as it is. None restores the default."""

    weight: float | None
    concurrency: int | None
    max_backlog: int | None


class Groups(Switches):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, "group")

    def set(self, name: str, **options: Unpack[GroupOptions]) -> None:
        """Set a group's share of worker time, its jobs at once, and the most jobs that may wait.

        Jobs that began while the group had no `concurrency` do not count against it.
        """
        self._change(name, **{option: _check(option, value) for option, value in options.items()})
        self._runtime.link.backlog_caps.forget()

    def get(self, name: str) -> GroupInfo:
        name = check_name("group", name)
        return GroupInfo(name, **asdict(controls.read(self._runtime.store, "group", [name])[name]))

    def list(self) -> Sequence[GroupInfo]:
        """The groups that are paused or have settings."""
        return [
            GroupInfo(name, **asdict(each))
            for name, each in controls.read_all(self._runtime.store, "group").items()
        ]

    def page(self, *, after: str | None = None, limit: int = 50) -> Page[GroupLoad]:
        """The groups that have jobs or settings, by name. Each page costs the same."""
        cursor = check_name("group", after) if after else None
        names = census.group_names(self._runtime.store, cursor, whole_number("limit", limit, most=1000) + 1)
        page = first_page(names, limit, str)
        return Page([*self.load(page.items)], page.next)

    def load(self, names: Iterable[str] | None = None) -> Sequence[GroupLoad]:
        """These groups' jobs and shares of worker time. By default, those of the last hour's 20 busiest."""
        store = self._runtime.store
        shares = stats.activity(store, "hour").shares
        names = [*shares][:20] if names is None else [check_name("group", name) for name in names]
        settings = controls.read(store, "group", names)
        counts = census.counts_by(lambda total: total.group, store.totals(names), names)
        return [GroupLoad(n, **asdict(settings[n]), counts=counts[n], share=shares.get(n, 0)) for n in names]

    aset = twin(set)
    apage = twin(page)
    aload = twin(load)
    aget = twin(get)
    alist = twin(list)


def _check(option: str, value: object) -> float | None:
    check_options("group option", [option], GroupOptions.__annotations__)
    if option != "weight":
        return None if value is None else whole_number(option, value)
    if not 1e-6 <= (weight := check_amount("weight", 1 if value is None else value, positive=True)) <= 1e6:
        raise InvalidOption(f"weight must be between a millionth and a million, not {value!r}.")
    return weight
