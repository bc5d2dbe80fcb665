"""`fairlane queues` and `fairlane tasks`, and the `pause` and `resume` that groups have too."""

from inspect import Parameter
from typing import Annotated

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import views
from fairlane.cli.layout import Block, Cell, Fields, Table, heading
from fairlane.cli.names import UnknownName, completer, unknown
from fairlane.cli.screen import Screen, note
from fairlane.cli.target import on_store
from fairlane.cli.wording import span
from fairlane.controls import Switches
from fairlane.errors import FairlaneError
from fairlane.model.overview import TaskInfo

queues = Typer(help="List, pause and resume queues.")
tasks = Typer(help="List, pause and resume tasks.")

_STARS: dict[int, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


@queues.command("list")
@on_store
def list_queues(app: App, screen: Screen) -> None:
    """List the queues, with their jobs."""
    found = app.queues.list()
    screen.show(found, views.queue_table(found))


@queues.command("show")
@on_store
def show_queue(
    app: App, screen: Screen, name: Annotated[str, Argument(autocompletion=completer("queue"))]
) -> None:
    """Show one queue."""
    found = {queue.name: queue for queue in app.queues.list()}
    if name not in found:
        raise UnknownName("queue", name, found)
    screen.show(found[name], Fields(views.queue_row(found[name])))


@tasks.command("list")
@on_store
def list_tasks(app: App, screen: Screen) -> None:
    """List the tasks, with their jobs."""
    found = app.tasks.list()
    screen.show(found, Table([*map(_task_row, found)], "There are no tasks yet.", views.QUIET_STATES))


@tasks.command("show")
@on_store
def show_task(
    app: App, screen: Screen, name: Annotated[str, Argument(autocompletion=completer("task"))]
) -> None:
    """Show one task, and the arguments that it takes."""
    found = {task.name: task for task in app.tasks.list()}
    if name not in found:
        raise UnknownName("task", name, found)
    task, hour = found[name], app.stats.activity().tasks.get(name)
    fields, parameters = _task_row(task), list[Block]()
    if hour:
        fields["last hour"] = f"{hour.succeeded:,} succeeded, {hour.failures:,} failed, {span(hour.seconds)}"
    if card := task.card:
        fields |= {"queue": card.queue, "priority": card.priority}
        fields |= {"requires": ", ".join(card.requires) or None, "summary": card.summary or None}
        rows: list[dict[str, Cell]] = [
            {
                "name": _STARS.get(each.kind, "") + each.name,
                "required": "yes" if each.required else "no",
                "type": each.hint or None,
            }
            for each in card.parameters
        ]
        parameters = [*heading("Parameters"), Table(rows, "None.", prose="type")]
    screen.show(task, Fields(fields), *parameters)


def _task_row(task: TaskInfo) -> dict[str, Cell]:
    row = {"task": task.name, "status": views.switch(task.paused), "workers": task.workers}
    return {**row, **views.by_state(task.counts)}


def add_switches(commands: Typer, kind: str) -> None:
    def switches(app: App) -> Switches:
        return {"queue": app.queues, "task": app.tasks, "group": app.groups}[kind]

    @commands.command("pause", help=f"Start no more of a {kind}'s jobs. Running ones finish.")
    @on_store
    def pause(
        app: App,
        screen: Screen,
        name: Annotated[str, Argument(autocompletion=completer(kind))],
        force: Annotated[bool, Option("--force", help="Even if the name looks mistyped.")] = False,
    ) -> None:
        doubt = None if force else unknown(app, kind, name)
        if doubt and doubt.is_near_miss:
            raise FairlaneError(f"{doubt} Nothing was paused. If the name is right, add --force.")
        switches(app).pause(name)
        if doubt:
            note(f"{doubt} The pause will hold any jobs that it gets.")
        screen.show({"name": name, "paused": True}, f'Paused the {kind} "{name}".')

    @commands.command("resume", help=f"Let a paused {kind}'s jobs start.")
    @on_store
    def resume(
        app: App, screen: Screen, name: Annotated[str, Argument(autocompletion=completer(kind))]
    ) -> None:
        was_paused = app.groups.get(name).paused if kind == "group" else name in switches(app).paused()
        if not was_paused and (doubt := unknown(app, kind, name)) and doubt.is_near_miss:
            raise doubt
        switches(app).resume(name)
        said = f'Resumed the {kind} "{name}".' if was_paused else f'The {kind} "{name}" was not paused.'
        screen.show({"name": name, "paused": False}, said)


add_switches(queues, "queue")
add_switches(tasks, "task")
