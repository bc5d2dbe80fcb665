"""`fairlane workers`."""

from typing import Annotated

from typer import Argument, Typer

from fairlane.app import App
from fairlane.cli.layout import Cell, Fields, Marked, Table
from fairlane.cli.names import UnknownName
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_store
from fairlane.cli.wording import ago
from fairlane.model.overview import WorkerInfo

workers = Typer(help="List the workers, and what they serve.")


@workers.command("list")
@on_store
def list_workers(app: App, screen: Screen) -> None:
    """List the workers."""
    found = app.workers.list()
    empty = "No worker is up. Start one with `fairlane worker APP`."
    spare = ("coroutines", "threads", "processes", "started")
    screen.show(found, Table([*map(_row, found)], empty, spare, "queues"))


@workers.command("show")
@on_store
def show(app: App, screen: Screen, name: Annotated[str, Argument(help="host:pid")]) -> None:
    """Show one worker."""
    found = {each.name: each for each in app.workers.list()}
    if not (worker := found.get(name)):
        raise UnknownName("worker", name, found)
    serves = {
        "groups": ", ".join(worker.groups or ["all"]),
        "capabilities": ", ".join(worker.capabilities) or None,
        "tasks": ", ".join(worker.tasks),
    }
    screen.show(worker, Fields({**_row(worker), **serves}))


def _row(worker: WorkerInfo) -> dict[str, Cell]:
    return {
        "worker": worker.name,
        "status": Marked("up", "green") if worker.alive else Marked("silent", "red"),
        "running": worker.running,
        "processes": worker.processes,
        "threads": worker.threads,
        "coroutines": worker.coroutines,
        "started": ago(worker.started_at),
        "seen": ago(worker.seen_at),
        "queues": ", ".join(worker.queues or ["all"]),
    }
