"""`fairlane status`: the whole store on one screen."""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from typer import Option
lazy from rich.live import Live
lazy from rich.text import Text

from fairlane.app import App
from fairlane.cli import views
from fairlane.cli.layout import Block, Fields, Marked, heading
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_store
from fairlane.cli.wording import counted, span
from fairlane.errors import StoreUnavailable
from fairlane.model.state import State
from fairlane.model.stats import Point

_MOST_QUEUES = 20
_MOST_ROWS = 5
_View = tuple[object, list[Block]]


@on_store
def status(
    app: App,
    screen: Screen,
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    interval: Annotated[float, Option(min=0.1, max=3600, help="Seconds between updates.")] = 2,
) -> None:
    """Show jobs, queues, workers, and what is stuck."""
    if not watch:
        data, blocks = _view(app)
        screen.show(data, *blocks)
    elif sys.stdout.isatty() and not screen.as_json:
        _show_live(screen, _views(app, interval))
    else:
        for data, blocks in _views(app, interval):
            screen.show(data, *blocks, "")


def _show_live(screen: Screen, frames: Iterator[_View]) -> None:
    with Live(screen=True, auto_refresh=False) as live:
        for _, blocks in frames:
            live.update(Text.from_ansi(screen.render(blocks)), refresh=True)


def _views(app: App, interval: float) -> Iterator[_View]:
    while True:
        try:
            yield _view(app)
        except StoreUnavailable as error:
            yield {"at": datetime.now(UTC), "error": str(error)}, [Marked(f"{error} Trying again.", "red")]
        time.sleep(interval)


def _view(app: App) -> _View:
    queues, workers, hour = app.queues.list(), app.workers.list(), app.stats.activity().total
    blocked, failures, now = app.jobs.blocked(), app.jobs.failures(), datetime.now(UTC)
    counts = {state: sum(queue.counts[state] for queue in queues) for state in State}
    alive = sum(worker.alive for worker in workers)
    silent = f", {len(workers) - alive:,} gone silent" if len(workers) > alive else ""
    summary = {
        "store": f"{app.url}, namespace {app.namespace}, at {now.astimezone():%H:%M:%S %Z}",
        "jobs": ", ".join(f"{jobs:,} {state}" for state, jobs in counts.items() if jobs) or "none",
        "workers": Marked(f"{alive or 'none'} up{silent}", None if alive and not silent else "yellow"),
        "last hour": _activity(hour),
    }
    busiest = sorted(queues, key=lambda queue: (not queue.paused, -queue.counts[State.READY]))
    blocks: list[Block] = [Fields(summary), "", views.queue_table(busiest[:_MOST_QUEUES])]  # type: ignore[arg-type]
    blocks += _rest(len(queues) - _MOST_QUEUES, "queues list")
    if not queues and not workers:
        blocks += [
            f'The namespace "{app.namespace}" is empty. If you expected jobs, check --url and --namespace.'
        ]
    if blocked.obstacles:
        blocks += [*heading("Blocked"), *views.blocked_table(blocked, _MOST_ROWS)]
        blocks += _rest(len(blocked.obstacles) - _MOST_ROWS, "jobs blocked")
    if failures.groups:
        blocks += [*heading("Failed"), *views.failure_table(failures, _MOST_ROWS)]
        blocks += _rest(len(failures.groups) - _MOST_ROWS, "jobs failures")
    data = {"at": now, "url": app.url, "namespace": app.namespace, "counts": counts, "queues": queues}
    return {**data, "workers": workers, "last_hour": hour, "blocked": blocked, "failures": failures}, blocks


def _activity(total: Point) -> str:
    runs = f"{total.succeeded:,} succeeded, {total.retried:,} retried, {total.failed:,} failed"
    times = {"wait": (total.wait_p50, total.wait_p95), "run": (total.run_p50, total.run_p95)}
    return runs + "".join(f"; {what} p50 {span(a)}, p95 {span(b)}" for what, (a, b) in times.items() if a)


def _rest(rows: int, command: str) -> list[Block]:
    return [f"`fairlane {command}` has {counted(rows, 'more row')}."] if rows > 0 else []
