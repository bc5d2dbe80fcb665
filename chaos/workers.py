"""Seats: each keeps one worker or producer process going, as a process manager would."""

import itertools
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import json

from tests.fleet import Process

_ROOT = Path(__file__).parent.parent


class Seat:
    def __init__(self, name, arguments, store, folder):
        self.name, self.process = name, None
        self.turn = threading.Lock()
        """Held by the fault that is signalling its processes."""
        self.surprises = []
        """Exits that no fault asked for."""
        self._arguments, self._folder, self._lives = arguments, folder, itertools.count()
        self._environment = {
            "FAIRLANE_URL": store.url_for(name),
            "CHAOS_FOLDER": str(folder),
            "CHAOS_SEAT": name,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")])),
        }

    def start(self):
        """Returns once it is ready. A worker that has never reached its store exits, and is started again."""
        while True:
            log = self._folder / f"{self.name}-{next(self._lives)}.log"
            self.process = process = Process(self._arguments, self._folder, log, self._environment)
            while process.running and " is ready: " not in process.log:
                time.sleep(0.02)
            if " is ready: " in process.log:
                return
            if "Could not " not in process.log:
                raise RuntimeError(f"{self.name} would not start:\n{process.log}")
            time.sleep(0.5)

    def revive(self):
        """Start it again if it has exited by itself, which it never should."""
        if not self.process.running:
            self.surprises.append(f"{self.name} exited by itself: {self.process.log[-1500:]}")
            self.start()

    def executors(self):
        return [child.pid for child in self.process.descendants()]

    def close(self):
        """Executors die with their supervisor."""
        if self.process:
            self.process.kill()


def workers(plan, store, folder):
    command = ["-m", "fairlane", "worker", plan.app, "--lease", plan.lease, "--grace", plan.lease / 4]
    names = [f"worker-{number}" for number in range(plan.workers)]
    return [Seat(name, [*command, "--capability", name], store, folder) for name in names]


def producers(plan, store, folder):
    command = ["-m", "chaos.producers", json.encode(plan).decode()]
    return [Seat(f"producer-{n}", [*command, n], store, folder) for n in range(plan.producers)]


def send(number, pids):
    """To processes that were alive a moment ago. SIGSTOP has taken effect when this returns."""
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            process.send_signal(number)
            while number == signal.SIGSTOP and process.status() not in ("stopped", "zombie"):
                time.sleep(0.001)
