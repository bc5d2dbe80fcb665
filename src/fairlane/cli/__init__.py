"""The `fairlane` command."""

import atexit
import gc
import io
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated
lazy from importlib.metadata import version

import typer

from fairlane.cli.screen import complain
from fairlane.errors import FairlaneError, InvalidArguments, InvalidOption, PayloadTooLarge

_MODULES = {
    "worker": "worker",
    "status": "status",
    "dashboard": "dashboard",
    "doctor": "doctor",
    "migrate": "doctor",
    "enqueue": "enqueue",
    "demo": "demo",
    "jobs": "jobs",
    "queues": "controls",
    "tasks": "controls",
    "groups": "groups",
    "limits": "limits",
    "schedules": "schedules",
    "workflows": "workflows",
    "workers": "workers",
}
"""Each command, and the module that has a function or a group of subcommands by that name."""


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Most of a short command's time goes on imports, which make many objects and no garbage.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a job's text need not fit the locale
    # Building every command would take a good part of the time that one needs to run.
    cli = _build([name for name in arguments[:1] if name in _MODULES] or _MODULES)
    try:
        cli(arguments, prog_name="fairlane")
    except FairlaneError as error:
        complain(error)
        sys.exit(2 if isinstance(error, InvalidOption | InvalidArguments | PayloadTooLarge) else 1)


def _build(names: Iterable[str]) -> typer.Typer:
    cli = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )
    for name in names:
        command = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=name, no_args_is_help=True)
        else:
            cli.command(name)(command)
    return cli


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fairlane {version('fairlane')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A durable job queue that is fair to tenants."""
