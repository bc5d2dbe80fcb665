"""`fairlane jobs retry`, `cancel` and `delete`: by id, or by a filter after counting and asking."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Exit, Option

from fairlane.app import App
from fairlane.cli import options
from fairlane.cli.names import unknown
from fairlane.cli.screen import Screen, complain, confirm, note, progress
from fairlane.cli.target import Command, on_store
from fairlane.cli.wording import counted
from fairlane.errors import DuplicateJob, FairlaneError, InvalidOption, JobNotFound
from fairlane.model.state import STATES, State, changed_by


@dataclass(frozen=True)
class Change:
    verb: str
    done: str
    help: str


CHANGES = (
    Change("retry", "retried", "Run failed jobs again; cancelled ones by id or --state."),
    Change("cancel", "cancelled", "Cancel jobs that have not finished."),
    Change("delete", "deleted", "Delete jobs, and stop those that are running."),
)

Names = list[str] | None


def where(state: Names, task: Names, queue: Names, group: Names, error: Names = None) -> dict[str, Any]:
    states = state and [each for text in state for each in text.split(",")]
    given = {"state": states, "task": task, "queue": queue, "group": group, "error": error}
    return {name: values for name, values in given.items() if values}


def note_mistypes(app: App, filters: dict[str, Any]) -> None:
    for kind in ("task", "queue", "group"):
        for name in filters.get(kind, ()):
            if doubt := unknown(app, kind, name):
                note(str(doubt))


def command(change: Change) -> Command:
    @on_store
    def run(
        app: App,
        screen: Screen,
        ids: Annotated[Names, Argument(help="Jobs' ids, instead of a filter.")] = None,
        state: options.States = None,
        task: options.Tasks = None,
        queue: options.Queues = None,
        group: options.Groups = None,
        error: options.Errors = None,
        everything: Annotated[bool, Option("--all", help="Every job that it applies to.")] = False,
        yes: options.Yes = False,
        dry_run: Annotated[
            bool, Option("--dry-run", help="Only count the jobs that a filter matches.")
        ] = False,
    ) -> None:
        filters = where(state, task, queue, group, error)
        if ids and (filters or everything or dry_run):
            raise InvalidOption("Ids cannot be given with a filter, --all or --dry-run.")
        if ids:
            _by_id(app, screen, change, ids)
        elif filters or everything:
            _by_filter(app, screen, change, filters, yes, dry_run)
        else:
            raise InvalidOption(f"Say which jobs to {change.verb}: ids, a filter such as --task, or --all.")

    return run


def _by_id(app: App, screen: Screen, change: Change, ids: list[str]) -> None:
    refused, distinct = {}, dict.fromkeys(ids)
    for id in distinct:
        try:
            if not getattr(job := app.job(id), change.verb)():
                refused[id] = f"Job {job.id} is {job.info().state}, so it cannot be {change.done}."
        except (JobNotFound, DuplicateJob) as error:
            refused[id] = str(error)
    for why in refused.values():
        complain(why)
    changed = len(distinct) - len(refused)
    screen.show({change.done: changed, "refused": refused}, _outcome(change, changed))
    if refused:
        raise Exit(1)


def _by_filter(
    app: App, screen: Screen, change: Change, filters: dict[str, Any], yes: bool, dry_run: bool
) -> None:
    counts = _count(app, change, filters)
    total, changed = sum(counts.values()), 0
    note_mistypes(app, filters)
    parts = ", ".join(f"{jobs:,} {state}" for state, jobs in counts.items())
    action = f"{change.verb} {counted(total, 'job')}{f' ({parts})' if parts else ''}"
    if dry_run:
        screen.show({"matched": total, change.done: 0}, f"This would {action}.")
        return
    if total:
        confirm(action.capitalize(), yes)
        try:
            with progress(change.verb.capitalize(), total) as advance:
                changed = getattr(app.jobs, change.verb)(all=True, progress=advance, **filters)
        except KeyboardInterrupt, FairlaneError:
            note(f"It stopped partway, and some jobs may be {change.done}. Run it again for the rest.")
            raise
    screen.show({"matched": total, change.done: changed}, _outcome(change, changed))


def _count(app: App, change: Change, filters: dict[str, Any]) -> dict[State, int]:
    among = [STATES[state] for state in changed_by(change.verb, by_state="state" in filters)]
    counts = app.jobs.counts(**{name: values for name, values in filters.items() if name != "error"})
    named = {text.strip().lower() for text in filters.get("state", ())}
    if named and not named & set(among):
        raise InvalidOption(f"Only jobs that are {' or '.join(among)} can be {change.done}.")
    counts = {state: jobs for state, jobs in counts.items() if jobs and state in among}
    if "error" not in filters or not counts:
        return counts
    # No index knows errors, so these jobs have to be read.
    wanted, counts, after = filters | {"state": list(counts)}, {}, None
    while True:
        page = app.jobs.page(after=after, limit=1000, **wanted)
        for job in page.items:
            counts[job.state] = counts.get(job.state, 0) + 1
        if not (after := page.next):
            return counts


def _outcome(change: Change, jobs: int) -> str:
    return f"{change.done.capitalize()} {counted(jobs, 'job')}."
