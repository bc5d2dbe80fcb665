"""`fairlane schedules`."""

from typing import Annotated, Any
from zoneinfo import ZoneInfo

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import calls, options, views
from fairlane.cli.layout import Block, Cell, Fields, Marked, Table, heading
from fairlane.cli.names import completer
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_any_store, on_store
from fairlane.cli.wording import ago, moment
from fairlane.engine.spelling import Spelling, duration
from fairlane.errors import InvalidOption
from fairlane.model.limits import check_zone
from fairlane.model.overview import first_page
from fairlane.model.schedule import ScheduleInfo

schedules = Typer(help="List, set, pause, trigger and delete schedules.")

Name = Annotated[str, Argument(autocompletion=completer("schedule"))]
_TICKS_SHOWN = 10


@schedules.command("list")
@on_store
def list_schedules(app: App, screen: Screen, limit: options.Limit = 50, after: options.After = None) -> None:
    """List the schedules."""
    found = app.schedules.list(after=after, limit=limit + 1 if limit else None)
    page = first_page(found, limit, lambda schedule: schedule.name)
    screen.show(page, Table([*map(_row, page.items)], "There are no schedules.", ("group", "last"), "when"))
    screen.more(page.next)


@schedules.command("show")
@on_store
def show(app: App, screen: Screen, name: Name) -> None:
    """Show a schedule, with its next and latest ticks."""
    info = app.schedules.get(name)
    upcoming = app.schedules.upcoming(name) if info.next_run else []
    fields = _row(info) | {"cron": info.cron, "missed": info.missed, "overlap": info.overlap}
    blocks: list[Block] = [
        Fields(fields | {"source": "declared in code" if info.declared else "set at run time"})
    ]
    if upcoming:
        blocks += [*heading("Next ticks"), *(str(moment(at)) for at in upcoming)]
    ticks: list[dict[str, Cell]] = [
        {"at": moment(tick.at), "outcome": tick.outcome, "job": tick.job_id}
        for tick in info.ticks[-_TICKS_SHOWN:]
    ]
    blocks += [*heading("Latest ticks"), Table(ticks, "None yet.")]
    screen.show({**vars(info), "upcoming": upcoming}, *blocks)


@schedules.command("upcoming")
@on_store
def upcoming(
    app: App,
    screen: Screen,
    name: Name,
    count: Annotated[int, Option(min=1)] = 5,
    after: Annotated[str | None, Option(metavar="TIME", help="Default: now.")] = None,
) -> None:
    """Print a schedule's next ticks, in its time zone."""
    tz = app.schedules.get(name).tz
    ticks = app.schedules.upcoming(name, count, options.read("--after", after, options.instant_in(tz)))
    screen.show(ticks, *(f"{at.astimezone(ZoneInfo(tz)):%a %Y-%m-%d %H:%M:%S %Z}" for at in ticks))


@schedules.command("set")
@on_any_store
def set_schedule(
    app: App,
    screen: Screen,
    name: Name,
    task: calls.TaskName,
    words: calls.Words = None,
    cron: Annotated[str | None, Option(help='Such as "30 2 * * *".')] = None,
    every: Annotated[str | None, Option(metavar="DURATION", help="Such as 30 or 15m.")] = None,
    tz: options.Zone = None,
    missed: Annotated[str, Option(metavar="once|skip|all", help="For ticks that no worker saw.")] = "once",
    overlap: Annotated[str, Option(metavar="skip|allow", help="If the last job is not done.")] = "skip",
    args: calls.JsonArgs = None,
    kwargs: calls.JsonKwargs = None,
    group: calls.Group = None,
    queue: calls.Queue = None,
    priority: options.PriorityOption = None,
    expires: calls.Expires = None,
    timeout: calls.Timeout = None,
    attempts: calls.Attempts = None,
    requires: calls.Requires = None,
    metadata: calls.Metadata = None,
    cost: calls.Cost = None,
    untyped: calls.Untyped = None,
    force: calls.Force = False,
) -> None:
    """Create or update a schedule."""
    if (cron is None) == (every is None):
        raise InvalidOption("Give --cron or --every, and not both.")
    spelling = Spelling(tz=tz and check_zone(tz), untyped=untyped)
    texts = {"group": group, "queue": queue, "priority": priority, "expires": expires, "timeout": timeout}
    using = calls.using(spelling, requires, metadata, cost, attempts=attempts, **texts)
    call = calls.of_words(calls.intake(app, task, force), spelling, words, args, kwargs, using)
    timing: dict[str, Any] = {"cron": cron, "every": options.read("--every", every, duration), "tz": tz}
    timing |= {"missed": missed, "overlap": overlap}
    info = app.schedules.set(name, call, **timing)
    screen.show(info, Fields(_row(info)))


@schedules.command("pause")
@on_store
def pause(app: App, screen: Screen, name: Name) -> None:
    """Fire no more ticks."""
    app.schedules.pause(name)
    screen.show(app.schedules.get(name), f'Paused the schedule "{name}".')


@schedules.command("resume")
@on_store
def resume(app: App, screen: Screen, name: Name) -> None:
    """Fire again, from the next tick."""
    app.schedules.resume(name)
    info = app.schedules.get(name)
    screen.show(info, f'Resumed the schedule "{name}". Next: {moment(info.next_run) or "never"}.')


@schedules.command("trigger")
@on_store
def trigger(app: App, screen: Screen, name: Name) -> None:
    """Enqueue its job now, and print the job's id."""
    job = app.schedules.trigger(name)
    screen.show({"name": name, "id": job.id}, job.id)


@schedules.command("delete")
@on_store
def delete(app: App, screen: Screen, name: Name) -> None:
    """Delete a schedule that was set at run time."""
    app.schedules.delete(name)
    screen.show({"name": name, "deleted": True}, f'Deleted the schedule "{name}".')


def _row(info: ScheduleInfo) -> dict[str, Cell]:
    return {
        "schedule": info.name,
        "status": Marked("stopped", "yellow") if info.stopped else views.switch(info.paused),
        "task": info.task,
        "group": info.group,
        "next": ago(info.next_run),
        "last": ago(info.last_run),
        "when": info.description,
    }
