"""`fairlane doctor` and `fairlane migrate`: is the store fit for use, and making it so."""

from typing import Annotated

from typer import Exit, Option

from fairlane.app import App
from fairlane.cli.layout import Marked, Table
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_any_store

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@on_any_store
def doctor(
    app: App,
    screen: Screen,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 for a warning too.")] = False,
) -> None:
    """Check the store, its settings and the workers."""
    findings = app.check()
    table = Table(
        [
            {"result": Marked(each.level, _COLOURS[each.level]), "check": each.check, "detail": each.detail}
            for each in findings
        ],
        prose="detail",
    )
    screen.show(findings, table)
    if any(each.level == "problem" or (strict and each.level == "warning") for each in findings):
        raise Exit(1)


@on_any_store
def migrate(app: App, screen: Screen) -> None:
    """Create the store's schema, if it has none."""
    version = app.migrate()
    screen.show(
        {"url": app.url, "namespace": app.namespace, "format": version},
        f'Namespace "{app.namespace}" at {app.url} is ready, with format {version}.',
    )
