"""Real `fairlane worker` processes on a test's store, for any module of tasks.

The module makes its app with `tests.journal.fleet_app()`, and a folder's conftest.py names it:

    fleet = fleet_fixture("tests.worker.tasks")

    def test_a_held_job_ends_when_its_gate_opens(fleet):
        worker = fleet.start("--threads", 2)
        job = fleet.tasks.hold.enqueue("gate")
        fleet.wait_for("start", job)
        fleet.open("gate")
        job.result(timeout=30)
        assert worker.stop() == 0

Every process's log is printed at teardown, so pytest shows it beside a failure.
"""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from tests import journal
from tests.waiting import until

LEASE = 2
PATIENCE = 30
_ROOT = Path(__file__).parent.parent


class Process:
    """A Python process that leads its own process group, with its output in a file."""

    def __init__(self, arguments, folder, log, environment):
        self._log = log
        with log.open("wb") as output:
            self._popen = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._popen.pid

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self._popen.poll() is None

    def wait_for_log(self, text):
        until(lambda: not self.running or text in self.log, PATIENCE)
        assert text in self.log, f"it exited without saying {text!r}"

    def wait_until_ready(self):
        self.wait_for_log(" is ready: ")
        return self

    def signal(self, number, *, group=False):
        (os.killpg if group else os.kill)(self.pid, number)

    def freeze(self):
        """SIGSTOP, but not inside a write to SQLite, where it would hold up every other process."""

        def stopped_between_writes():
            self.signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.pid, os.WSTOPPED)
            if locked := _sqlite_is_locked(os.environ["FAIRLANE_URL"]):
                self.thaw()
            return not locked

        until(stopped_between_writes)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=PATIENCE):
        """Its exit status."""
        return self._popen.wait(timeout)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """SIGKILL to this process alone."""
        self._popen.kill()
        self._popen.wait()

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True) if self.running else []
        return []

    def ran(self, event):
        """Whether the event was noted by this worker or by one of its executors."""
        return self.pid in (event.pid, event.parent)


class Fleet:
    def __init__(self, module, folder):
        self.folder = folder
        """The current folder of every process."""
        self.tasks = module
        """The module of tasks, imported afresh for this test's store."""
        self.app = module.app
        self._processes = []

    def python(self, *arguments, **environment):
        log = self.folder / f"process-{len(self._processes)}.log"
        self._processes.append(Process(arguments, self.folder, log, environment))
        return self._processes[-1]

    def command(self, *arguments, **environment):
        return self.python("-m", "fairlane", *arguments, **environment)

    def launch(self, *options, app=None, lease=LEASE, **environment):
        """Start a worker, and return at once."""
        return self.command("worker", app or self.tasks.__name__, "--lease", lease, *options, **environment)

    def start(self, *options, **keywords):
        """Start a worker, and return once it is taking jobs."""
        return self.launch(*options, **keywords).wait_until_ready()

    def write(self, name, source):
        """Put a file where the processes can import or run it."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return path

    def open(self, gate):
        journal.open_gate(gate)

    def events(self, what=None, job=None):
        return [
            event
            for event in journal.read()
            if what in (None, event.what) and (not job or event.job == job.id)
        ]

    def wait_for(self, what, job=None, *, count=1):
        """The `count`th such event, once it has happened."""
        return until(lambda: self.events(what, job)[count - 1 :], PATIENCE)[0]

    def most_at_once(self, begins="start", ends="end"):
        running = most = 0
        for event in self.events():
            running += (event.what == begins) - (event.what == ends)
            most = max(most, running)
        return most

    def close(self):
        for process in self._processes:
            descendants = process.descendants()
            process.kill()
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
            print(f"--- process {process.pid}\n{process.log}")
        self.app.close()


def is_gone(pid):
    """Whether a process has ended. An orphan stays a zombie where nothing reaps it."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _sqlite_is_locked(url):
    if not url.startswith("sqlite:///"):
        return False
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=0)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def outcomes(job):
    return [run.outcome for run in job.info().history]


@contextmanager
def open_fleet(module, url, namespace, folder):
    folder.mkdir()
    (folder / "journal").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRLANE_URL", url)
        patch.setenv("FLEET_NAMESPACE", namespace)
        patch.setenv("FLEET_FOLDER", str(folder))
        patch.setenv("PYTHONPATH", str(_ROOT), prepend=os.pathsep)
        patch.delenv("FAIRLANE_APP", raising=False)
        sys.modules.pop(module, None)
        fleet = Fleet(import_module(module), folder)
        try:
            yield fleet
        finally:
            fleet.close()


def fleet_fixture(module):
    """A fixture for the tasks of `module`. Override `url` or `store_kind` to choose its store."""

    @pytest.fixture
    def fleet(url, namespace, tmp_path):
        with open_fleet(module, url, namespace, tmp_path / "fleet") as opened:
            yield opened

    return fleet
