"""One run: a calm, the jobs with the faults among them, the recovery, and then the check."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from chaos import workers as seats
from chaos.checker import check
from chaos.evidence import Evidence, Timeline
from chaos.faults import Faults
from chaos.plan import SCHEDULES, Tally
from chaos.stores import open_store
from fairlane import App, StoreUnavailable
from fairlane.engine import keys

_CALM = 0.5
"""In leases: how long latency is sampled, before the faults and after the recovery."""
_STEPS_AHEAD = 3
_LEAST_BACKLOG = 2000
_STUCK_AFTER = 60


def run(plan, folder):
    with ExitStack() as stack:
        store = stack.enter_context(open_store(plan, folder))
        workers, producers = seats.workers(plan, store, folder), seats.producers(plan, store, folder)
        for seat in workers + producers:
            stack.callback(seat.close)
        threads = stack.enter_context(ThreadPoolExecutor(32))
        conductor = Conductor(plan, store.url, Tally(folder, plan.producers), workers, producers)
        list(threads.map(seats.Seat.start, workers + producers))
        conductor.calm()
        conductor.storm(threads, Faults(plan, store, workers, producers).deal())
        with closing(App(store.url)) as app:
            conductor.recover(app)
            conductor.drain(app)
            return check(Evidence(plan, conductor.timeline, folder, app))


class Conductor:
    def __init__(self, plan, url, tally, workers, producers):
        self.timeline = Timeline()
        self._plan, self._url, self._tally = plan, url, tally
        self._workers, self._producers = workers, producers

    def calm(self):
        self._tally.cells[Tally.PROBING] = 1
        time.sleep(_CALM * self._plan.lease)
        self._tally.cells[Tally.PROBING] = 0

    def storm(self, threads, faults):
        """Each fault comes with its share of the jobs, and waits if those of earlier ones have piled up."""
        plan, tally, share, injected = self._plan, self._tally, -(-self._plan.jobs // len(faults)), []
        self.timeline.storm_began = time.monotonic()
        for step, fault in enumerate(faults, 1):
            tally.cells[Tally.ALLOWED] = step * share
            injected.append(threads.submit(fault))
            time.sleep(plan.lease / 4)
            if not self._wait(lambda: self._behind() <= max(_LEAST_BACKLOG, _STEPS_AHEAD * share)):
                self.timeline.surprises.append(f"The backlog stood for {_STUCK_AFTER} s after fault {step}.")
                break
        self.timeline.faults = [each.result() for each in injected]
        self.timeline.storm_ended = max(fault.ended for fault in self.timeline.faults)

    def recover(self, app):
        """From here on nothing is restarted."""
        timeline, self._tally.cells[Tally.PROBING] = self.timeline, 1
        if self._wait(lambda: not self._has_orphans(app)):
            timeline.recovered = time.monotonic()
        if not self._wait(lambda: self._tally.acknowledged >= self._plan.jobs):
            timeline.surprises.append("The producers never finished.")
        time.sleep(max(0, timeline.storm_ended + 2 * self._plan.lease - time.monotonic()))
        self.calm()

    def drain(self, app):
        for seat in self._producers + self._workers:
            seat.revive()
            self.timeline.surprises += seat.surprises
        for seat in self._producers:
            seat.close()
        self.timeline.paused = time.time()
        for number in range(SCHEDULES):
            app.schedules.pause(f"tick-{number}")
        # A job that was lost many times is put off on purpose, so a known due time is worth waiting for.
        left = None
        while left != (left := _unfinished(app)) and left:
            due = [job.run_at.timestamp() for job in app.jobs.list(state="scheduled") if job.run_at]
            patience = max(0, min(due, default=0) - time.time()) + 5 * self._plan.lease
            self._wait(lambda before=left: _unfinished(app) != before, patience)
        self.timeline.drained = time.monotonic()

    def _behind(self):
        """Jobs that are allowed and not yet run. It keeps no connection, to outlive SQLite's crash."""
        for seat in self._workers + self._producers:
            if seat.turn.acquire(blocking=False):
                seat.revive()
                seat.turn.release()
        with suppress(StoreUnavailable), closing(App(self._url)) as app:
            return self._tally.cells[Tally.ALLOWED] - self._tally.acknowledged + app.jobs.counts()["ready"]
        return float("inf")

    def _has_orphans(self, app):
        """Whether a dead worker still has a lease, or an ended lease still has jobs."""
        living = {seat.process.pid for seat in self._workers}
        leased = {int(worker.name.rpartition(":")[2]) for worker in app.workers.list() if worker.alive}
        ended = list(app._runtime.store.list_records(f"{keys.ENDED}/"))
        return ended or leased != living or len(app.workers.list()) != len(living)

    def _wait(self, condition, patience=_STUCK_AFTER):
        deadline = time.monotonic() + patience
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True


def _unfinished(app):
    counts = app.jobs.counts()
    return {state: counts[state] for state in ("scheduled", "ready", "running", "waiting") if counts[state]}
