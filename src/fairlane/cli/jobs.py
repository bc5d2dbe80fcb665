"""`fairlane jobs`."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import bulk, calls, options, views
from fairlane.cli.job_views import explanation_fields, job_page, job_row
from fairlane.cli.layout import Cell, Fields, Table, Whole
from fairlane.cli.screen import Screen, as_text, note
from fairlane.cli.target import on_store
from fairlane.cli.wording import ago
from fairlane.engine.spelling import Spelling, duration
from fairlane.errors import FairlaneError, InvalidOption

jobs = Typer(help="Find, inspect, retry, cancel and signal jobs.")

Id = Annotated[str, Argument(help="The job's id.")]


@jobs.command("list")
@on_store
def list_jobs(
    app: App,
    screen: Screen,
    state: options.States = None,
    task: options.Tasks = None,
    queue: options.Queues = None,
    group: options.Groups = None,
    error: options.Errors = None,
    limit: options.Limit = 50,
    after: options.After = None,
    ids: Annotated[bool, Option("--ids", help="Print only their ids.")] = False,
) -> None:
    """List jobs: by state, then by lane, then oldest first."""
    where = bulk.where(state, task, queue, group, error)
    page = options.gather(partial(app.jobs.page, **where), after, limit)
    if not page.items:
        bulk.note_mistypes(app, where)
    if not ids:
        empty, spare = (
            "No job matches." if where else "There are no jobs.",
            ("queue", "attempt", "when", "group"),
        )
        screen.show(page, Table([*map(job_row, page.items)], empty, spare, "detail"))
    elif page.items or screen.as_json:
        found = [job.id for job in page.items]
        screen.show(found, *found)
    screen.more(page.next)


@jobs.command("counts")
@on_store
def counts(
    app: App,
    screen: Screen,
    task: options.Tasks = None,
    queue: options.Queues = None,
    group: options.Groups = None,
) -> None:
    """Count jobs by state."""
    found = app.jobs.counts(**(where := bulk.where(None, task, queue, group)))
    if not any(found.values()):
        bulk.note_mistypes(app, where)
    screen.show(found, Table([{"state": state, "jobs": jobs} for state, jobs in found.items()]))


@jobs.command("show")
@on_store
def show(app: App, screen: Screen, id: Id) -> None:
    """Show a job: its arguments, attempts, and why it waits."""
    detail = app.jobs.inspect(id)
    rest = {name: value for name, value in vars(detail).items() if name != "info"}
    screen.show(vars(detail.info) | rest, *job_page(detail))


@jobs.command("explain")
@on_store
def explain(app: App, screen: Screen, id: Id) -> None:
    """Say why a job is not running."""
    why = app.job(id).explain()
    screen.show(why, Fields(explanation_fields(why)))


@jobs.command("failures")
@on_store
def failures(
    app: App,
    screen: Screen,
    task: options.Tasks = None,
    queue: options.Queues = None,
    group: options.Groups = None,
) -> None:
    """Group the failed jobs by task and error."""
    found = app.jobs.failures(**(where := bulk.where(None, task, queue, group)))
    if not found.groups:
        bulk.note_mistypes(app, where)
    screen.show(found, *views.failure_table(found))


@jobs.command("blocked")
@on_store
def blocked(app: App, screen: Screen) -> None:
    """Show what keeps ready jobs from starting."""
    found = app.jobs.blocked()
    screen.show(found, *views.blocked_table(found))


@jobs.command("lanes")
@on_store
def lanes(
    app: App,
    screen: Screen,
    task: options.Tasks = None,
    queue: options.Queues = None,
    group: options.Groups = None,
    limit: options.Limit = 50,
) -> None:
    """List the lanes that have ready jobs, and why each waits."""
    found = list(islice(app.jobs.lanes(**bulk.where(None, task, queue, group)), limit + 1 if limit else None))
    if 0 < limit < len(found):
        found.pop()
        note("There are more. Add a filter, or --limit 0 for all.")
    rows: list[dict[str, Cell]] = [
        {
            "queue": each.queue,
            "priority": each.priority,
            "group": each.group,
            "task": each.task,
            "lifts": ago(each.explanation.until),
            "why": each.explanation.detail,
        }
        for each in found
    ]
    screen.show(found, Table(rows, "No lane has ready jobs.", ("lifts", "priority"), "why"))


@jobs.command("result")
@on_store
def result(app: App, screen: Screen, id: Id, timeout: options.Patience = None) -> None:
    """Wait for a job, and print its result."""
    value = app.job(id).result(options.read("--timeout", timeout, duration))
    screen.show(value, Whole(as_text(value)))


@jobs.command("stream")
@on_store
def stream(
    app: App,
    screen: Screen,
    id: Id,
    after: Annotated[int | None, Option(min=0, metavar="N", help="Begin after this event.")] = None,
) -> None:
    """Print what a job emits, until it has finished."""
    for event in app.job(id).stream(after=after):
        screen.show(event, event.value if isinstance(event.value, str) else as_text(event.value))


@jobs.command("signal")
@on_store
def signal(
    app: App,
    screen: Screen,
    id: Id,
    name: Annotated[str, Argument(help="The name that the job receives.")],
    value: Annotated[str | None, Argument(help="JSON, or else text.")] = None,
    text: Annotated[bool, Option("--text", help="Send the value as text, whatever it looks like.")] = False,
    idempotency_key: calls.IdempotencyKey = None,
) -> None:
    """Send a value to a job's receive()."""
    job = app.job(id)
    try:
        payload: Any = (
            value if value is None else Spelling(untyped="text" if text else "json").read(value, None)
        )
    except ValueError as error:
        raise InvalidOption(f"The value: {error}. To send it as text, add --text.") from None
    sent = job.signal(name, payload, idempotency_key=idempotency_key)
    said = f'Sent "{name}" to job {job.id}.' if sent else "A signal with this key was sent before."
    screen.show({"id": job.id, "name": name, "sent": sent}, said)


@jobs.command("reschedule")
@on_store
def reschedule(
    app: App,
    screen: Screen,
    id: Id,
    priority: options.PriorityOption = None,
    delay: options.Delay = None,
    run_at: options.RunAt = None,
    tz: options.Zone = None,
) -> None:
    """Change when a job runs, or its priority. --delay 0 is now."""
    if priority is None and delay is None and run_at is None:
        raise InvalidOption("There is nothing to change. Give --priority, --delay or --run-at.")
    job = app.job(id)
    if not job.reschedule(
        priority=options.read("--priority", priority, options.priority),
        delay=options.read("--delay", delay, duration),
        run_at=options.read("--run-at", run_at, options.instant_in(tz)),
    ):
        raise FairlaneError(f"Job {job.id} is {job.info().state}, and not scheduled or ready.")
    info = job.info()
    screen.show(info, Fields(job_row(info) | {"priority": info.priority}))


for _change in bulk.CHANGES:
    jobs.command(_change.verb, help=_change.help)(bulk.command(_change))
