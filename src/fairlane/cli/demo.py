"""`fairlane demo`: real work for two tenants of very different size, in a temporary store."""

from __future__ import annotations

import os
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from fairlane.errors import JobFailed
from fairlane.job import Job
from fairlane.model.state import State

if TYPE_CHECKING:
    from rich.console import Console

    from fairlane.cli.demo_tasks import Summary

_NOT_THE_LIBRARY = ("site-packages", "dist-packages", "__pycache__")
_SMALL_GROUPS_PACKAGE = "asyncio"


def demo() -> None:
    """Checksum Python's standard library, a job for each file, as two tenants."""
    from rich.console import Console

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
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    from fairlane.cli.demo_tasks import app

    with Progress("{task.description}", BarColumn(), MofNCompleteColumn(), console=console) as progress:
        bars = {group: progress.add_task(group, total=len(each)) for group, each in jobs.items()}
        while not progress.finished:
            time.sleep(0.02)
            for group, bar in bars.items():
                counts = app.jobs.counts(group=group)
                progress.update(bar, completed=counts[State.SUCCEEDED] + counts[State.FAILED], refresh=True)


def _show_summary(console: Console, jobs: dict[str, list[Job[Summary]]]) -> None:
    from rich.table import Column, Table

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
