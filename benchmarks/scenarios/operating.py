"""Pages and listing commands on a large store, and what an open dashboard costs the drain."""

import argparse
import io
import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from urllib.request import ProxyHandler, build_opener

from benchmarks import cases, draining
from benchmarks.cases import Figures, Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import CHUNK, fill_in_bulk
from benchmarks.stores import Store
from benchmarks.trial import Trial

PAGES = (
    *("/", "/jobs", "/jobs?state=failed", "/jobs?task=rare", "/jobs?group=group-99", "/jobs?after={last}"),
    *("/jobs/{job}", "/failures", "/groups", "/groups?after=group-9999", "/queues", "/tasks", "/limits"),
    *("/schedules", "/workflows", "/workers"),
)
COMMANDS = (
    *("status", "jobs list", "jobs list --task rare", "jobs list --after {last}", "jobs failures"),
    *("jobs blocked", "groups list", "queues list", "tasks list"),
)
ROWS = (
    *(Row("large", name, f"`{name}`, ms", under=200) for name in (*PAGES, *COMMANDS)),
    Row("large", "/metrics", "`/metrics`, ms"),
    Row("start", "help", "`fairlane --help`, ms", under=400),
    Row("start", "status", "`fairlane status`, ms", under=400),
    Row("bare", "drain", "Drain with statistics off, jobs/s"),
    Row("watched", "drain", "Drain with statistics and an open dashboard, jobs/s", "bare", least=0.95),
)
FAILED, REPEATS, REFRESH_SECONDS = 5000, 5, 2
FAIRLANE = Path(sys.executable).with_name("fairlane")
_open = build_opener(ProxyHandler({})).open


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, ("large", "start", "bare", "watched"))
    add = parser.add_argument
    add("--jobs", type=at_least(10_000), default=2_000_000, help="in the store; half on Redis (%(default)s)")
    add("--groups", type=at_least(100), default=100_000, help="that they belong to (%(default)s)")
    add("--drain", type=at_least(10), default=300_000, help="jobs to drain (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, f"{options.jobs:,} jobs in {options.groups:,} groups")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    tasks = {"large": "failing", "bare": "unrecorded"}.get(name, "plain")
    with Trial(SYSTEMS["fairlane"], store, options.drain, tasks=tasks) as trial:
        if name == "start":
            return trial.ask(time_starts)
        if name == "large":
            trial.ask(fill_large, options.jobs // (2 if store.name == "redis" else 1), options.groups)
            store.after_fill()
            # A live worker makes the overview judge each lane that it samples. This one can take none.
            with trial.worker("--group", "none"):
                trial.wait_for_workers()
                return trial.ask(time_views, options.groups)
        trial.ask(fill_in_bulk, options.drain)
        store.after_fill()
        if name == "watched":
            trial.ask(keep_watching)
        return {"drain": draining.until_succeeded(trial, options.drain)["drain"]}


# These run in the client process.


def fill_large(system: ModuleType, count: int, groups: int) -> None:
    """Some jobs have failed, and one task has a single job, in the group that sorts last."""
    app, [failing] = system.app, system.tasks
    app.enqueue_many(failing.using(group=f"group-{n % 100}").bind(n) for n in range(FAILED))
    app.run(burst=True)
    each = count // groups
    for first in range(0, groups, CHUNK // 5):
        tasks = (system.job.using(group=f"group-{n}") for n in range(first, min(first + CHUNK // 5, groups)))
        app.enqueue_many(task.bind(0) for task in tasks for _ in range(each))
    app.enqueue("rare", group="~last")


def time_views(system: ModuleType, groups: int) -> Figures:
    from fairlane.cli import main

    # Near the end of the ready jobs, as "group-99999" sorts last among the groups' names.
    last = system.app.jobs.page(state="ready", group=f"group-{'9' * (len(str(groups)) - 1)}", limit=1).next
    values = {"last": last, "job": system.app.jobs.page(limit=1).items[0].id}

    def command(line: str) -> None:
        with redirect_stdout(io.StringIO()):
            try:
                main([*line.split(), "--url", system.URL])
            except SystemExit as exit:
                if exit.code:
                    raise

    with _dashboard(system) as base:
        figures = {
            page: _median_ms(lambda page=page: _open(base + page.format(**values)).read())
            for page in (*PAGES, "/metrics")
        }
    return figures | {line: _median_ms(lambda line=line: command(line.format(**values))) for line in COMMANDS}


def time_starts(system: ModuleType) -> Figures:
    def start(*words: str) -> float:
        return _median_ms(lambda: subprocess.run([FAIRLANE, *words], check=True, capture_output=True))

    return {"help": start("--help"), "status": start("status", "--url", system.URL)}


def keep_watching(system: ModuleType) -> None:
    """As a browser on the overview does, until the trial ends."""
    shown = threading.Event()

    def watch() -> None:
        with _dashboard(system) as base:
            while _open(f"{base}/").read():
                shown.set()
                time.sleep(REFRESH_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    if not shown.wait(30):
        raise TimeoutError("The dashboard did not answer")


@contextmanager
def _dashboard(system: ModuleType) -> Iterator[str]:
    command = [FAIRLANE, "dashboard", "--url", system.URL, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            announced = ""
            while not announced.rstrip().endswith("}"):
                announced += next(server.stdout)
            yield json.loads(announced)["url"].rstrip("/")
        finally:
            server.terminate()


def _median_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.monotonic()
        call()
        times.append(time.monotonic() - began)
    return statistics.median(times) * 1000
