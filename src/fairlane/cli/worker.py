"""`fairlane worker`."""

import gc
import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fairlane.cli.reload import keep_reloading
from fairlane.errors import InvalidOption
lazy from fairlane.worker import loading, logs
lazy from fairlane.worker.handle import run_in_foreground
lazy from fairlane.worker.signals import catch_stop_signals


def worker(
    app: Annotated[str, Argument(envvar="FAIRLANE_APP", help="module, module:attribute or file.py")],
    processes: Annotated[
        str, Option(metavar="N|auto", help="Executor processes; auto is the usable CPUs.")
    ] = "1",
    threads: Annotated[int, Option(help="Sync jobs at once, for each process.")] = 8,
    coroutines: Annotated[int, Option(help="Async jobs at once, for each process.")] = 100,
    queue: Annotated[list[str] | None, Option(help="Serve only this queue. Repeatable.")] = None,
    task: Annotated[list[str] | None, Option(help="Serve only this task. Repeatable.")] = None,
    group: Annotated[list[str] | None, Option(help="Serve only this group. Repeatable.")] = None,
    capability: Annotated[
        list[str] | None, Option(help="Something that jobs may require. Repeatable.")
    ] = None,
    scheduler: Annotated[str, Option(help="fair, round-robin, fifo or module:Class.")] = "fair",
    aging: Annotated[float, Option(help="Seconds after which lower priorities get a share.")] = 60,
    active_groups: Annotated[int, Option(help="For round-robin: groups that take turns at once.")] = 100,
    lease: Annotated[float, Option(help="Seconds of silence after which a worker counts as dead.")] = 30,
    grace: Annotated[float, Option(help="Seconds that running jobs get on SIGTERM or Ctrl-C.")] = 25,
    max_memory: Annotated[
        int | None, Option(metavar="MB", help="Replace an executor that grows past this.")
    ] = None,
    burst: Annotated[bool, Option("--burst", help="Exit once there is nothing to do.")] = False,
    reload: Annotated[bool, Option("--reload", help="Restart when a Python file here changes.")] = False,
    health_port: Annotated[
        int | None, Option(metavar="PORT", help="Answer /health and /metrics here.")
    ] = None,
    health_host: Annotated[str, Option(help="The address that --health-port listens on.")] = "127.0.0.1",
    log_format: Annotated[
        Literal["text", "json"], Option(case_sensitive=False, help="How log lines are written.")
    ] = "text",
    verbose: Annotated[bool, Option("--verbose", "-v", help="Log a line for every job.")] = False,
) -> None:
    """Run jobs."""
    if reload:
        keep_reloading(grace)
        return
    if not (processes.isdecimal() or processes.lower() == "auto"):
        raise InvalidOption(f'--processes must be a whole number or "auto", not "{processes}".')
    # For as long as the app is being imported. A container's first process would ignore SIGTERM otherwise.
    catch_stop_signals(sys.exit)
    sys.path.insert(0, str(Path.cwd()))
    runtime = loading.find_app(app)
    loading.import_included(runtime)
    logs.configure(logging.INFO, log_format == "json")
    if verbose:
        logs.log.setLevel(logging.DEBUG)
    gc.freeze()  # what the app imported need not be searched for garbage again and again
    gc.set_threshold(50_000)  # the supervisor makes many objects, and hardly any cycles
    arguments = {
        "processes": int(processes) if processes.isdecimal() else "auto",
        "threads": threads,
        "coroutines": coroutines,
        "queues": queue,
        "tasks": task,
        "groups": group,
        "capabilities": capability,
        "scheduler": scheduler,
        "aging": aging,
        "active_groups": active_groups,
        "lease": lease,
        "grace": grace,
        "max_memory": max_memory,
        "burst": burst,
        "health_port": health_port,
        "health_host": health_host,
    }
    run_in_foreground(runtime, arguments, target=app)
