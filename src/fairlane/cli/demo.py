"""`fairlane demo`: real work for two tenants of very different size, or a shop to watch on the dashboard."""

import logging
import os
import shlex
import sys
import sysconfig
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress
lazy from rich.table import Column, Table

from fairlane.errors import JobFailed
from fairlane.job import Job
from fairlane.model.state import State
lazy from fairlane.web import serve
lazy from fairlane.worker.signals import catch_stop_signals

if TYPE_CHECKING:
    from fairlane.cli.demo_tasks import Summary

_NOT_THE_LIBRARY = ("site-packages", "dist-packages", "__pycache__")
_SMALL_GROUPS_PACKAGE = "asyncio"


def demo(
    dashboard: Annotated[
        bool, Option("--dashboard", help="Run a small shop instead, and serve its dashboard until Ctrl-C.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, help="The dashboard's. 0 picks a free one.")] = 8765,
) -> None:
    """See it work, in a temporary store."""
    if dashboard:
        _run_shop(port)
    else:
        _checksum_library()


def _run_shop(port: int) -> None:
    from fairlane.cli.demo_shop import app, open_shop, trade

    def announce(url: str) -> None:
        echo(f"A small shop is at work. Its dashboard is at {url}")
        echo(f"In another terminal, try: fairlane status --watch --url {shlex.quote(app.url)}")
        echo("Stop it with Ctrl-C. Nothing is kept.")

    catch_stop_signals(sys.exit)  # so that SIGTERM, too, leaves nothing behind
    logging.getLogger("fairlane.worker").setLevel(logging.CRITICAL)  # its jobs are meant to fail
    with tempfile.TemporaryDirectory(prefix="fairlane-demo-") as folder, closing(app):
        os.environ["FAIRLANE_URL"] = f"sqlite:///{folder}/demo.db"
        open_shop()
        closing_time = threading.Event()
        with app.worker(grace=0), ThreadPoolExecutor(1) as customers:
            trading = customers.submit(trade, closing_time)
            try:
                serve(app, port=port, ready=announce)
            finally:
                closing_time.set()
                trading.result()


def _checksum_library() -> None:
    """A job for each file of Python's standard library, as two tenants."""
    from fairlane.cli.demo_tasks import app, summarise

    console = Console(highlight=False, markup=False)
    library = Path(sysconfig.get_path("stdlib"))
    files: dict[str, list[Path]] = {"big": [], "small": []}
    for path in _files_in(library):
        files["small" if path.is_relative_to(library / _SMALL_GROUPS_PACKAGE) else "big"].append(path)
    console.print(f"Checksumming and counting the lines of every file in {library}.")
    console.print(
        f'Group "big" enqueues {len(files["big"]):,} jobs. Then "small" enqueues {len(files["small"]):,}.\n'
    )

    with tempfile.TemporaryDirectory(prefix="fairlane-demo-") as folder:
        os.environ["FAIRLANE_URL"] = f"sqlite:///{folder}/demo.db"
        jobs = {
            group: app.enqueue_many(summarise.using(group=group).bind(path) for path in paths)
            for group, paths in files.items()
        }
        with app.worker(processes=1):
            _show_progress(console, jobs)
        _show_summary(console, jobs)
        app.close()


def _files_in(library: Path) -> list[Path]:
    files = []
    for folder, folders, names in os.walk(library):
        folders[:] = [name for name in folders if name not in _NOT_THE_LIBRARY]
        files += [path for name in names if (path := Path(folder, name)).is_file()]
    return sorted(files)


def _show_progress(console: Console, jobs: dict[str, list[Job[Summary]]]) -> None:
    from fairlane.cli.demo_tasks import app

    with Progress("{task.description}", BarColumn(), MofNCompleteColumn(), console=console) as progress:
        bars = {group: progress.add_task(group, total=len(each)) for group, each in jobs.items()}
        while not progress.finished:
            time.sleep(0.02)
            for group, bar in bars.items():
                counts = app.jobs.counts(group=group)
                progress.update(bar, completed=counts[State.SUCCEEDED] + counts[State.FAILED], refresh=True)


def _show_summary(console: Console, jobs: dict[str, list[Job[Summary]]]) -> None:
    from fairlane.cli.demo_tasks import app

    runs = {group: [info.history[-1] for info in app.jobs.list(group=group)] for group in jobs}
    began = min(run.started_at for each in runs.values() for run in each)
    ended = {group: max((run.ended_at for run in each), default=began) for group, each in runs.items()}
    table = Table(
        "group", *(Column(name, justify="right") for name in ("files", "lines", "MB", "done after")), box=None
    )
    for group, each in jobs.items():
        summaries = []
        for job in each:
            try:
                summaries.append(job.result())
            except JobFailed as failure:
                console.print(str(failure))
        lines, size = sum(one.lines for one in summaries), sum(one.size for one in summaries)
        took = (ended[group] - began).total_seconds()
        table.add_row(group, f"{len(summaries):,}", f"{lines:,}", f"{size / 1e6:,.1f}", f"{took:.3f} s")
    console.print("", table)
    overtaken = sum(run.ended_at > ended["small"] for run in runs["big"])
    console.print(f'\n"small" was last in line, and was done before {overtaken:,} of "big"\'s jobs.')
