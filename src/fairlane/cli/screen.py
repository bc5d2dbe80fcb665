"""A command's output: results go to standard output, as text or JSON, and the rest to standard error."""

import json
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from typing import Any
lazy import shlex

import typer
from msgspec import Struct, to_builtins
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from fairlane.cli.layout import Block, lines
from fairlane.codec.secrets import masked_fields, without_passwords
from fairlane.errors import InvalidOption
from fairlane.worker.logs import one_line


@dataclass(frozen=True)
class Screen:
    as_json: bool = False

    def show(self, data: object, *blocks: Block) -> None:
        """The same thing for programs, and for people."""
        if self.as_json:
            typer.echo(json.dumps(plain(data)))
        else:
            typer.echo(self.render(blocks), color=False if os.environ.get("NO_COLOR") else None)

    def render(self, blocks: Iterable[Block]) -> str:
        return "\n".join(lines(blocks, shutil.get_terminal_size().columns if sys.stdout.isatty() else None))

    def more(self, after: str | None) -> None:
        """Say how to get the next page."""
        if after and not self.as_json:
            note(f"There are more. Add --after {shlex.quote(after)}, or --limit 0 for all.")


def note(text: str) -> None:
    typer.echo(one_line(text), err=True)


def complain(error: object) -> None:
    note(f"Error: {' '.join(part.strip() for part in without_passwords(str(error)).splitlines())}")


def confirm(action: str, yes: bool) -> None:
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise InvalidOption(f"{action}? There is no terminal to ask, so nothing was changed. Add --yes.")
    typer.confirm(f"{one_line(action)}?", abort=True, err=True)


@contextmanager
def progress(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives what is to be told of each amount done. Only a terminal shows it."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task(doing, total=total)
        yield lambda amount: bars.advance(bar, amount)


def as_text(value: object) -> str:
    """A job's value, on one line."""
    return json.dumps(plain(value), ensure_ascii=False)


def plain(value: Any) -> Any:
    """As JSON holds it. Records become objects, although some are stored as arrays."""
    if isinstance(value, Struct) or is_dataclass(value):
        return masked_fields(value, plain)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(plain, sorted(value, key=repr) if isinstance(value, set | frozenset) else value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return to_builtins(value, enc_hook=_dumped)


def _dumped(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
