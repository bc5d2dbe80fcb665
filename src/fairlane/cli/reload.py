"""`fairlane worker --reload`."""

import os
import shlex
import signal
import sys
from pathlib import Path

import typer

from fairlane.errors import MissingExtra

_UNWIND = 10


def keep_reloading(grace: float) -> None:
    """Run this command again without the flag, and restart it whenever a Python file here changes."""
    try:
        from watchfiles import PythonFilter, run_process
    except ImportError as error:
        raise MissingExtra.of("--reload", "reload", error) from error

    def announce(changes: set[tuple[object, str]]) -> None:
        typer.echo(f"{os.path.relpath(min(path for _, path in changes))!r} changed. Restarting.", err=True)

    # A script's `&` makes SIGINT ignored. A worker that inherited that would miss a restart as it starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # An edit within a second of the last, that keeps the size, would look unchanged beside its bytecode.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    command = [sys.executable, "-m", "fairlane", *(each for each in sys.argv[1:] if each != "--reload")]
    run_process(
        Path.cwd(),
        target=shlex.join(command),
        target_type="command",
        watch_filter=PythonFilter(),
        callback=announce,  # type: ignore[arg-type]
        sigint_timeout=int(grace) + _UNWIND,
    )
