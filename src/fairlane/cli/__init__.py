"""The `fairlane` command."""

import sys

import typer

from fairlane.cli.demo import demo
from fairlane.cli.worker import worker
from fairlane.errors import FairlaneError, InvalidOption

cli = typer.Typer(
    help="A durable job queue that is fair to tenants.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(worker)
cli.command()(demo)


def main() -> None:
    try:
        cli(prog_name="fairlane")
    except FairlaneError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InvalidOption) else 1)
