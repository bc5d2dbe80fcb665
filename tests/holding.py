"""Jobs that run until a test lets them go, and ways to see what a worker has held back."""

import threading
import uuid

from tests.waiting import until

FOREVER = 10 * 86_400
"""A window that no test outlasts."""


class Holder:
    """A task's body. Jobs log their names as they start, and end when they are released."""

    def __init__(self, app):
        self.started = []
        self._app = app
        self._released = set()
        self._all_released = threading.Event()
        self._marker = app.task(lambda: None, name=f"marker-{uuid.uuid4().hex}", priority=-100)

    def task(self, name="hold", **options):
        def hold(name: str, account: str = "") -> None:
            self.started.append(name)
            until(lambda: name in self._released or self._all_released.is_set())

        return self._app.task(hold, name=name, **options)

    def release(self, *names):
        self._released.update(names)

    def release_all(self):
        self._all_released.set()

    def running(self, jobs):
        """The names that have started, once that is so many and the worker has passed over the rest."""
        until(lambda: len(self.started) >= jobs)
        self._marker.using(group="marker").enqueue().result(30)
        until(lambda: self._app.jobs.counts()["running"] <= len(set(self.started) - self._released))
        return sorted(self.started)


def recorder(app, ran, name="note", **options):
    """A task that appends its first argument to `ran`."""

    def note(value, account=""):
        ran.append(value)

    return app.task(note, name=name, **options)


def states(jobs):
    return [job.info().state for job in jobs]
