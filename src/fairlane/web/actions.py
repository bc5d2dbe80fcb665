"""The changes that an operator can make. Each is one form in the dashboard and one route of the API."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

from fairlane.errors import InvalidOption
from fairlane.model.state import STATES, State, changed_by
from fairlane.web.visit import FILTERS, Visit
from fairlane.web.wording import plural

Number = int | float
Names = str | Annotated[list[str], Meta(min_length=1)] | UnsetType


class Body(Struct, forbid_unknown_fields=True):
    def given(self, *but: str) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not UNSET and name not in but}


class Named(Body):
    name: str


class Keyed(Named):
    key: str | int | None = None


class LimitPause(Keyed):
    until: datetime | None = None


class LimitSettings(Keyed):
    concurrency: int | UnsetType | None = UNSET
    rate: Number | UnsetType | None = UNSET
    window: Number | UnsetType | None = UNSET
    hard: dict[str, Number] | UnsetType | None = UNSET
    soft: dict[str, Number] | UnsetType | None = UNSET


class GroupSettings(Named):
    weight: Number | UnsetType | None = UNSET
    concurrency: int | UnsetType | None = UNSET
    max_backlog: int | UnsetType | None = UNSET


class Timing(Body):
    priority: int | None = None
    run_at: datetime | None = None
    delay: Number | None = None


class Signal(Named):
    value: Any = None
    idempotency_key: str | None = None


class Selection(Body):
    state: Names = UNSET
    task: Names = UNSET
    queue: Names = UNSET
    group: Names = UNSET
    error: Names = UNSET
    all: bool = False
    dry_run: bool = False

    def lanes(self) -> dict[str, Any]:
        """The filters that the store keeps counts by."""
        return self.given("all", "dry_run", "error")


@dataclass(frozen=True)
class Done:
    message: str
    data: dict[str, Any]
    goes_to: str | None = None
    """The page to show next, where that is not the one that the form was on."""


@dataclass(frozen=True)
class Question:
    title: str
    detail: str
    button: str


@dataclass(frozen=True)
class Action[B: Body]:
    body: type[B]
    run: Callable[[Visit, B], Done]
    ask: Callable[[Visit, B], Question] | None = None
    """What the dashboard asks first."""


def _on(target: str, verb: str, done: str, needless: str) -> Callable[[Visit, Body], Done]:
    """A call on one job or workflow, which says whether it changed anything."""

    def run(visit: Visit, body: Body) -> Done:
        changed = getattr(getattr(visit.app, target)(visit.id), verb)(**body.given())
        return Done(
            done if changed else needless, {"changed": changed}, "/jobs" if verb == "delete" else None
        )

    return run


def _named(part: str, verb: str, done: str) -> Callable[[Visit, Named], Done]:
    def run(visit: Visit, body: Named) -> Done:
        getattr(getattr(visit.app, part), verb)(body.name, **body.given("name"))
        is_gone = verb == "delete"
        return Done(done.format(f"“{body.name}”"), {"ok": True}, f"/{part}" if is_gone else None)

    return run


def _trigger(visit: Visit, body: Named) -> Done:
    job = visit.app.schedules.trigger(body.name)
    return Done(f"Enqueued a run of “{body.name}”.", {"id": job.id}, f"/jobs/{job.id}")


def _asking(title: str, detail: str, button: str) -> Callable[[Visit, Body], Question]:
    return lambda visit, body: Question(title.format(**body.given()), detail, button)


def _ask_to_reset(visit: Visit, body: Keyed) -> Question:
    whose = "" if body.key is None else f" for “{body.key}”"
    detail = f"Jobs that it holds may start at once. {_FOR_GOOD}"
    return Question(f"Reset the usage of “{body.name}”{whose}?", detail, "Reset")


def _count(visit: Visit, verb: str, chosen: Selection) -> tuple[int, bool]:
    """The most jobs that a bulk change would touch now, and whether it would touch all of those."""
    where, jobs = chosen.lanes(), visit.app.jobs
    among = [STATES[state] for state in changed_by(verb, by_state="state" in where)]
    counts = {state: number for state, number in jobs.counts(**where).items() if number and state in among}
    if chosen.error is UNSET or [*counts] != [State.FAILED]:
        return sum(counts.values()), chosen.error is UNSET or not counts
    errors, failures = (
        [chosen.error] if isinstance(chosen.error, str) else chosen.error,
        jobs.failures(**where),
    )
    unexamined = failures.total - failures.examined
    return sum(group.jobs for group in failures.groups if group.error in errors) + unexamined, not unexamined


def _bulk(verb: str, done: str, effect: str) -> Action[Selection]:
    def filters(chosen: Selection) -> dict[str, Any]:
        if not (where := chosen.given("all", "dry_run")) and not chosen.all:
            raise InvalidOption(f'Give a filter ({", ".join(FILTERS)}), or "all": true.')
        return where

    def run(visit: Visit, chosen: Selection) -> Done:
        where = filters(chosen)
        if chosen.dry_run:
            count, is_exact = _count(visit, verb, chosen)
            return Done("Nothing was changed.", {"count": count, "is_exact": is_exact})
        count = getattr(visit.app.jobs, verb)(all=chosen.all, **where)
        return Done(f"{done} {plural(count, 'job')}.", {"count": count})

    def ask(visit: Visit, chosen: Selection) -> Question:
        terms = [
            f"{name} is “{value if isinstance(value, str) else '” or “'.join(value)}”"
            for name, value in filters(chosen).items()
        ]
        count, is_exact = _count(visit, verb, chosen)
        what = f"{verb.capitalize()} {'' if is_exact else 'up to '}{plural(count, 'job')}"
        scope = f"those whose {', and '.join(terms)}" if terms else "every queue, task and group"
        may_be_running = verb != "retry" and visit.app.jobs.counts(**chosen.lanes())[State.RUNNING]
        stops = " Running jobs are stopped." if may_be_running else ""
        return Question(f"{what}?", f"This applies to {scope}.{stops} {effect}", what)

    return Action(Selection, run, ask)


_FOR_GOOD = "This cannot be undone."

ACTIONS: dict[str, Action[Any]] = {
    "/jobs/retry": _bulk("retry", "Retried", "Each gets its full attempts again."),
    "/jobs/cancel": _bulk("cancel", "Cancelled", "You can retry them later."),
    "/jobs/delete": _bulk("delete", "Deleted", _FOR_GOOD),
    "/jobs/{id}/retry": Action(Body, _on("job", "retry", "The job will run again.", "It has not failed.")),
    "/jobs/{id}/cancel": Action(
        Body,
        _on("job", "cancel", "Cancelled the job.", "It had already finished."),
        _asking("Cancel this job?", "It is stopped if it is running. You can retry it later.", "Cancel job"),
    ),
    "/jobs/{id}/delete": Action(
        Body,
        _on("job", "delete", "Deleted the job.", "It was already gone."),
        _asking("Delete this job?", f"Its result and history go with it. {_FOR_GOOD}", "Delete job"),
    ),
    "/jobs/{id}/reschedule": Action(
        Timing, _on("job", "reschedule", "Rescheduled the job.", "It is no longer waiting to start.")
    ),
    "/jobs/{id}/signal": Action(Signal, _on("job", "signal", "Sent the signal.", "It was sent before.")),
    "/workflows/{id}/retry": Action(
        Body, _on("workflow", "retry", "What did not succeed will run again.", "There was nothing to retry.")
    ),
    "/workflows/{id}/cancel": Action(
        Body,
        _on("workflow", "cancel", "Cancelled the workflow.", "It had already finished."),
        _asking("Cancel this workflow?", "Every job of it that has not finished stops.", "Cancel workflow"),
    ),
    **{
        f"/{part}/{verb}": Action(Named, _named(part, verb, f"{done} the {part[:-1]} {{}}."))
        for part in ("queues", "tasks", "groups", "schedules")
        for verb, done in (("pause", "Paused"), ("resume", "Resumed"))
    },
    "/groups/set": Action(GroupSettings, _named("groups", "set", "Saved the group {}.")),
    "/limits/set": Action(LimitSettings, _named("limits", "set", "Saved the limit {}.")),
    "/limits/pause": Action(LimitPause, _named("limits", "pause", "Paused the limit {}.")),
    "/limits/resume": Action(Keyed, _named("limits", "resume", "Resumed the limit {}.")),
    "/limits/reset": Action(
        Keyed,
        _named("limits", "reset", "Reset the usage of {}."),
        _ask_to_reset,
    ),
    "/schedules/trigger": Action(Named, _trigger),
    "/schedules/delete": Action(
        Named,
        _named("schedules", "delete", "Deleted the schedule {}."),
        _asking(
            "Delete the schedule “{name}”?", f"Jobs that it has made stay. {_FOR_GOOD}", "Delete schedule"
        ),
    ),
}
