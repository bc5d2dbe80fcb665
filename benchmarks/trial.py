"""One system on one empty store: a connected client process, and a worker when it is asked for."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.catalog import System
from benchmarks.stamps import SLOT_BYTES, Stamps
from benchmarks.stores import Store

ROOT = Path(__file__).resolve().parents[1]
PATIENCE_SECONDS = 600
READY_SECONDS = 60


class TrialFailed(Exception):
    """A client or worker died or hung, so there is no figure."""


class Trial:
    """A context manager, which ends its processes and removes its folder. Jobs are numbered below `slots`.

    `tasks` names one of the sets of tasks that Fairlane's adapter can declare.
    """

    def __init__(self, system: System, store: Store, slots: int, *, tasks: str = "plain") -> None:
        self.system, self.store, self._slots, self._tasks = system, store, slots, tasks
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Trial:
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fairlane-bench-")))
            stamps = self._folder / "stamps"
            stamps.write_bytes(bytes(self._slots * SLOT_BYTES))
            self.stamps = Stamps(stamps)
            self.url = self.store.empty(self._folder)
            self._environment = os.environ | {
                "BENCH_SYSTEM": self.system.name,
                "BENCH_URL": self.url,
                "BENCH_STAMPS": str(stamps),
                "BENCH_TASKS": self._tasks,
                "PYTHONPATH": os.pathsep.join(map(str, [ROOT, *_inherited_path()])),
            }
            stack.callback(self._end, "worker")
            stack.callback(self._end, "client")
            self._start("client", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            self.ask(connected)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def ask(self, function: Callable[..., Any], *args: object) -> Any:
        """Call `function(adapter, *args)` in the client process. Arguments and result travel as JSON."""
        client = self._processes["client"]
        with suppress(BrokenPipeError):  # reported below, with the log
            client.stdin.write(json.dumps([function.__module__, function.__name__, args]).encode() + b"\n")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not select.select([client.stdout], [], [], 0.5)[0]:
            self.check()
            if time.monotonic() > deadline:
                raise self.failure("client", f"did not finish {function.__name__}")
        if not (reply := client.stdout.readline()):
            raise self.failure("client", f"exited during {function.__name__}")
        return json.loads(reply)

    @contextmanager
    def worker(self, *options: str) -> Iterator[int]:
        """Run a worker, with any command-line options, and give its process id."""
        try:
            yield self._start("worker", *options).pid
            self.check()
        finally:
            self._end("worker")

    @contextmanager
    def workers(self, count: int) -> Iterator[list[int]]:
        """Run several workers, and give their process ids."""
        with ExitStack() as stack:
            pids = []
            for number in range(1, count + 1):
                stack.callback(self._end, role := f"worker {number}")
                pids.append(self._start(role).pid)
            yield pids
            self.check()

    def wait_for_workers(self) -> None:
        """Wait until each of Fairlane's workers has logged that it is ready."""
        deadline = time.monotonic() + READY_SECONDS
        for role in self._processes.keys() - {"client"}:
            while b" is ready" not in (self._folder / f"{role}.log").read_bytes():
                self.check()
                if time.monotonic() > deadline:
                    raise self.failure(role, f"was not ready in {READY_SECONDS} seconds")
                time.sleep(0.02)

    def check(self) -> None:
        for role, process in self._processes.items():
            if process.poll() is not None:
                raise self.failure(role, f"exited with status {process.returncode}")

    def failure(self, role: str, what: str) -> TrialFailed:
        log = (self._folder / f"{role}.log").read_text(errors="replace")[-3000:]
        return TrialFailed(f"The {role} of {self.system.name} on {self.store.title} {what}. Its log:\n{log}")

    def _start(self, role: str, *options: str, **pipes: Any) -> subprocess.Popen[bytes]:
        side = role.split()[0]
        command = [self.system.python, "-m", "benchmarks.role", self.system.adapter, side, *options]
        with (self._folder / f"{role}.log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | pipes
            self._processes[role] = subprocess.Popen(
                command, env=self._environment, cwd=self._folder, start_new_session=True, **streams
            )
        return self._processes[role]

    def _end(self, role: str) -> None:
        if process := self._processes.pop(role, None):
            with process, suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _inherited_path() -> list[Path]:
    """Made absolute, since a trial's processes run in its own folder."""
    return [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def connected(system: object) -> None:
    """A client answers only once it has connected."""
