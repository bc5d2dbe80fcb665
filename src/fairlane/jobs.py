"""Many jobs at once: `app.jobs`."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

from fairlane.engine import browse, cancel, obstacles, requeue, survey
from fairlane.engine.explain import explain_lanes
from fairlane.engine.revise import Decide, sweep
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, suggestion
from fairlane.model.change import Change
from fairlane.model.explanation import LaneInfo
from fairlane.model.ids import parse_id
from fairlane.model.info import JobInfo
from fairlane.model.lane import LaneFilter, check_names
from fairlane.model.options import whole_number
from fairlane.model.overview import Blocked, Failures, JobDetail, Page
from fairlane.model.state import READY, STATES, State, changed_by
from fairlane.model.stored import StoredJob
from fairlane.store import Store
from fairlane.twin import each_on_a_thread, twin

_EVERY_STATE = tuple(range(len(STATES)))


class Filter(TypedDict, total=False):
    """Each takes one value or several. A task may be given by name or as itself."""

    state: str | Iterable[str] | None
    task: Any
    queue: str | Iterable[str] | None
    group: str | Iterable[str] | None


class Match(Filter, total=False):
    error: str | Iterable[str] | None
    """The name of the type of the job's latest error."""


Progress = Callable[[int], object] | None
"""Told, before each page of a bulk change, how many jobs that page has."""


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

    def page(self, *, after: str | None = None, limit: int = 50, **where: Unpack[Match]) -> Page[JobInfo]:
        """One page of what `list` gives. The last page costs what the first does."""
        errors, limit = _errors(where), whole_number("limit", limit, most=1000)
        return browse.page(self._runtime.store, *_parse(where, Match), errors, after, limit)

    def inspect(self, id: str) -> JobDetail:
        """One job in full, for showing to an operator. It needs none of the task's code."""
        return browse.detail(self._runtime.store, self._runtime.registry, parse_id(id))

    def failures(self, **where: Unpack[Filter]) -> Failures:
        """The matching failed jobs, by task and type of error."""
        return browse.failures(self._runtime.store, _parse(where)[1])

    def blocked(self) -> Blocked:
        """What keeps ready jobs from starting, other than waiting their turn."""
        return obstacles.survey(self._runtime.store, self._runtime.registry)

    def counts(self, **where: Unpack[Filter]) -> dict[State, int]:
        """How many matching jobs are in each state. Every state is present."""
        states, lanes = _parse(where)
        found = self._runtime.store.counts(lanes)
        return {name: found.get(state, 0) if state in states else 0 for state, name in enumerate(STATES)}

    def retry(self, *, all: bool = False, progress: Progress = None, **where: Unpack[Match]) -> int:
        """Retry the matching failed jobs; cancelled ones only if `state` names them. Returns how many."""
        decide = partial(requeue.retries, asked_at=self._runtime.store.clock.sync())
        return self._sweep("retry", all, where, decide, progress)

    def cancel(self, *, all: bool = False, progress: Progress = None, **where: Unpack[Match]) -> int:
        """Cancel the matching jobs that have not finished. Returns how many."""
        return self._sweep("cancel", all, where, cancel.cancellations, progress)

    def delete(self, *, all: bool = False, progress: Progress = None, **where: Unpack[Match]) -> int:
        """Delete the matching jobs, and stop those that are running. Returns how many."""
        return self._sweep("delete", all, where, cancel.deletions, progress)

    apage = twin(page)
    ainspect = twin(inspect)
    afailures = twin(failures)
    ablocked = twin(blocked)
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
        self, verb: str, everything: bool, where: Mapping[str, Any], decide: Decide, progress: Progress
    ) -> int:
        (states, lanes), errors = _parse(where, Match), _errors(where)
        # A tenant variable that happens to be None must not widen the change to every tenant.
        if unset := [name for name, value in where.items() if value is None]:
            raise InvalidOption(
                f"jobs.{verb}() was given {unset[0]}=None. Leave it out to match every {unset[0]}."
            )
        if everything is not True and not where:
            raise InvalidOption(f"jobs.{verb}() needs a filter, or all=True.")

        def decide_matching(store: Store, jobs: Sequence[StoredJob]) -> Iterable[tuple[StoredJob, Change]]:
            matching = [job for job in jobs if browse.has_error(job, errors)]
            if progress:
                progress(len(matching))
            return decide(store, matching)

        among = changed_by(verb, by_state="state" in where)
        return sweep(
            self._runtime.store, [state for state in states if state in among], lanes, decide_matching
        )


def _errors(where: Mapping[str, Any]) -> frozenset[str] | None:
    return None if where.get("error") is None else check_names("error", where["error"])


def _parse(where: Mapping[str, Any], filters: type = Filter) -> tuple[Sequence[int], LaneFilter]:
    known = filters.__annotations__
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
