"""`fairlane groups`."""

from typing import Annotated

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import options, views
from fairlane.cli.controls import add_switches
from fairlane.cli.layout import Cell, Fields, Table
from fairlane.cli.names import completer, unknown
from fairlane.cli.screen import Screen, note
from fairlane.cli.target import on_any_store, on_store
from fairlane.engine.spelling import Spelling
from fairlane.model.overview import GroupLoad, Page

groups = Typer(help="List, weight, cap and pause groups (tenants).")

Name = Annotated[str, Argument(autocompletion=completer("group"))]


@groups.command("list")
@on_store
def list_groups(
    app: App,
    screen: Screen,
    busiest: Annotated[bool, Option("--busiest", help="The 20 with most worker time this hour.")] = False,
    limit: options.Limit = 50,
    after: options.After = None,
) -> None:
    """List the groups that have jobs or settings."""
    page = Page([*app.groups.load()], None) if busiest else options.gather(app.groups.page, after, limit)
    spare = (*views.QUIET_STATES, "max backlog", "concurrency")
    screen.show(page, Table([*map(_row, page.items)], "There are no groups to list.", spare))
    screen.more(page.next)


@groups.command("show")
@on_store
def show(app: App, screen: Screen, name: Name) -> None:
    """Show one group."""
    if doubt := unknown(app, "group", name):
        note(f"{doubt} It has no jobs and no settings.")
    _show(app, screen, name)


@groups.command("set")
@on_any_store
def set_group(
    app: App,
    screen: Screen,
    name: Name,
    weight: Annotated[str | None, Option(metavar="N", help="Its share of worker time, against 1.")] = None,
    concurrency: Annotated[str | None, Option(metavar="N", help="Its most jobs at once.")] = None,
    max_backlog: Annotated[str | None, Option(metavar="N", help="Its most jobs that may wait.")] = None,
) -> None:
    """Change a group's settings. The value "default" clears one."""
    readers = dict.fromkeys(("weight", "concurrency", "max_backlog"), Spelling().amount)
    settings = options.changes(readers, weight=weight, concurrency=concurrency, max_backlog=max_backlog)  # type: ignore[arg-type]
    doubt = unknown(app, "group", name)
    app.groups.set(name, **settings)
    if doubt and doubt.is_near_miss:
        note(f"{doubt} The settings will hold for any jobs that it gets.")
    _show(app, screen, name)


def _show(app: App, screen: Screen, name: str) -> None:
    [group] = app.groups.load([name])
    screen.show(group, Fields(_row(group)))


def _row(group: GroupLoad) -> dict[str, Cell]:
    return {
        "group": group.name,
        "status": views.switch(group.paused),
        "share": f"{group.share:.1%}",
        "weight": group.weight,
        "concurrency": group.concurrency,
        "max backlog": group.max_backlog,
        **views.by_state(group.counts),
    }


add_switches(groups, "group")
