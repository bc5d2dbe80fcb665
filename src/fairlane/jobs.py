"""Many jobs at once: `app.jobs`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

from fairlane.engine import cancel, requeue, survey
from fairlane.engine.explain import explain_lanes
from fairlane.engine.revise import Decide, sweep
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, suggestion
from fairlane.model.explanation import LaneInfo
from fairlane.model.info import JobInfo
from fairlane.model.lane import LaneFilter, check_names
from fairlane.model.state import CANCELLED, FAILED, READY, STATES, UNFINISHED, State
from fairlane.twin import each_on_a_thread, twin

_EVERY_STATE = tuple(range(len(STATES)))


class Filter(TypedDict, total=False):
    """Each takes one value or several. A task may be given by name or as itself."""

    state: str | Iterable[str] | None
    task: Any
    queue: str | Iterable[str] | None
    group: str | Iterable[str] | None


class Jobs:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self, **where: Unpack[Filter]) -> Iterator[JobInfo]:
        """The matching jobs, fetched as they are needed: by state, then by lane, then oldest first."""
        pages = survey.listing(self._runtime.store, *_parse(where))
        return (info for page in pages for info in page)

    def alist(self, **where: Unpack[Filter]) -> AsyncIterator[JobInfo]:
        return each_on_a_thread(survey.listing(self._runtime.store, *_parse(where)))

    def lanes(self, **where: Unpack[Filter]) -> Iterator[LaneInfo]:
        """The matching lanes that have ready jobs, each with why its first job is not running."""
        return (lane for page in self._lane_pages(where) for lane in page)

    def alanes(self, **where: Unpack[Filter]) -> AsyncIterator[LaneInfo]:
        return each_on_a_thread(self._lane_pages(where))

    def counts(self, **where: Unpack[Filter]) -> dict[State, int]:
        """How many matching jobs are in each state. Every state is present."""
        states, lanes = _parse(where)
        found = self._runtime.store.counts(lanes)
        return {name: found.get(state, 0) if state in states else 0 for state, name in enumerate(STATES)}

    def retry(self, *, all: bool = False, **where: Unpack[Filter]) -> int:
        """Retry the matching failed jobs; cancelled ones only if `state` names them. Returns how many."""
        states = (FAILED,) if where.get("state") is None else (FAILED, CANCELLED)
        decide = partial(requeue.retries, asked_at=self._runtime.store.clock.sync())
        return self._sweep("retry", all, where, states, decide)

    def cancel(self, *, all: bool = False, **where: Unpack[Filter]) -> int:
        """Cancel the matching jobs that have not finished. Returns how many."""
        return self._sweep("cancel", all, where, UNFINISHED, cancel.cancellations)

    def delete(self, *, all: bool = False, **where: Unpack[Filter]) -> int:
        """Delete the matching jobs, and stop those that are running. Returns how many."""
        return self._sweep("delete", all, where, _EVERY_STATE, cancel.deletions)

    acounts = twin(counts)
    aretry = twin(retry)
    acancel = twin(cancel)
    adelete = twin(delete)

    def _lane_pages(self, where: Mapping[str, Any]) -> Iterator[Sequence[LaneInfo]]:
        states, lanes = _parse(where)
        return (
            explain_lanes(self._runtime.store, self._runtime.registry, lanes) if READY in states else iter(())
        )

    def _sweep(
        self, verb: str, everything: bool, where: Mapping[str, Any], among: Sequence[int], decide: Decide
    ) -> int:
        states, lanes = _parse(where)
        # A tenant variable that happens to be None must not widen the change to every tenant.
        if unset := [name for name, value in where.items() if value is None]:
            raise InvalidOption(
                f"jobs.{verb}() was given {unset[0]}=None. Leave it out to match every {unset[0]}."
            )
        if everything is not True and not where:
            raise InvalidOption(f"jobs.{verb}() needs a filter, or all=True.")
        return sweep(self._runtime.store, [state for state in states if state in among], lanes, decide)


def _parse(where: Mapping[str, Any]) -> tuple[Sequence[int], LaneFilter]:
    known = Filter.__annotations__
    if unknown := [name for name in where if name not in known]:
        raise InvalidOption(f'Unknown filter "{unknown[0]}".{suggestion(unknown[0], known)}')

    def names(option: str) -> frozenset[str] | None:
        if (given := where.get(option)) is None:
            return None
        values = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
        return check_names(option, [getattr(v, "name", v) if callable(v) else v for v in values])

    states = names("state")
    lanes = LaneFilter(names("queue"), names("task"), names("group"))
    return _EVERY_STATE if states is None else sorted(set(map(_state, states))), lanes


def _state(name: str) -> int:
    try:
        return STATES.index(State(name.strip().lower()))
    except ValueError:
        raise InvalidOption(
            f'Unknown state "{name}".{suggestion(name, STATES)} The states are {", ".join(STATES)}.'
        ) from None
