"""Starts a worker's parts, each on its own thread, and stops them in the right order."""

from __future__ import annotations

import threading
import time
from asyncio import AbstractEventLoop
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from fairlane import context
from fairlane.engine import cards, debts, keys, overrides
from fairlane.engine.receipts import Committer
from fairlane.engine.runtime import Runtime
from fairlane.errors import StoreError, WorkerError
from fairlane.model.change import Change
from fairlane.model.limits import Amounts
from fairlane.store import Store, hints
from fairlane.worker import loading, logs
from fairlane.worker.accountant import Accountant
from fairlane.worker.admitter import Admitter
from fairlane.worker.claims import Batch, Claim, Ended
from fairlane.worker.dispatcher import Dispatcher
from fairlane.worker.health import HealthServer
from fairlane.worker.housekeeper import Housekeeper, cleaning_chores, urgent_chores
from fairlane.worker.keeper import LeaseKeeper, profile_of
from fairlane.worker.logs import log, one_line
from fairlane.worker.messages import GUARD, Setup
from fairlane.worker.options import WorkerOptions
from fairlane.worker.payer import Payer
from fairlane.worker.pool import Pool
from fairlane.worker.recorder import FLUSH_EVERY, Recorder
from fairlane.worker.roster import QUIT_PATIENCE
from fairlane.worker.settler import Settler
from fairlane.worker.timekeeper import Timekeeper
from fairlane.worker.watchdog import Watchdog

_UNWIND = 1.0
"""Seconds that interrupted jobs get for their `finally` blocks."""
_HURRIED_GOODBYE = 2.0
_STUCK_AFTER = 5.0
"""An idle dispatcher reads from the store twice a second."""
_TROUBLE_PAUSE = 0.25
_TROUBLE_REMINDER = 30.0


class Supervisor:
    def __init__(
        self,
        runtime: Runtime,
        arguments: Mapping[str, Any],
        *,
        target: str | None = None,
        loop: AbstractEventLoop | None = None,
    ) -> None:
        context.refuse_while_importing("starts a worker")
        loading.import_included(runtime)
        self._options = options = WorkerOptions.check(runtime.registry, arguments)
        self._tasks = {name: runtime.registry.tasks[name] for name in options.serves.tasks or ()}
        self._store = store = runtime.store
        self._runtime = runtime
        self._stop_requests = 0
        self._alarm = threading.Event()
        self._done_taking, self._done = threading.Event(), threading.Event()
        self._cancellations = threading.Event()
        self._failure: BaseException | None = None
        self._trouble_logged: float | None = None

        source = loading.source_of(runtime, target)
        self._setup = (
            Setup(source, store.url, runtime.namespace, runtime.max_payload, logs.configured)
            if source
            else None
        )
        self._pool = Pool(runtime, options, self._setup, self, loop)
        self._watchdog = Watchdog(self._pool, self)
        # A connection of its own, so that no job's enqueues can crowd out a renewal.
        own_store = Store(store.url, store.namespace)
        self._keeper = LeaseKeeper(
            own_store, profile_of(runtime, options), options.lease, self._lease_changed, self._guard
        )
        self._recorder = Recorder(store, Committer(store, lambda outage: False), self._pool.running)
        self._health: HealthServer | None = None
        self._dispatched = float("-inf")
        self._payer = Payer(store)
        self._timekeeper = Timekeeper(runtime)
        self._accountant = Accountant(store, Committer(store, self._outlast), self._hear)
        self._settler = Settler(
            store, self._keeper, self._accountant, self.room_changed, self._follow_up, self._recorder
        )
        admitter = Admitter(store, Committer(store, self._outlast), self._accountant.turn)
        self._dispatcher = Dispatcher(
            store, options, self._tasks, self._pool, self._keeper, self._settler, admitter
        )

    def start(self) -> None:
        """Returns once the worker is taking jobs or was asked to stop, or raises with why it cannot."""
        try:
            if self._options.health:
                self._health = HealthServer(*self._options.health, self._ailment, self._metrics)
            self._store.open()
            self._start_executors()
            if self._stop_requests:
                self._pool.close(0)
                self._finish()
                return
            overrides.publish(self._store, self._runtime.registry.limits.values())
            cards.publish(self._store, self._tasks.values())
            self._keeper.renew()
            self._timekeeper.start(catch_up=self._options.burst)
        except BaseException:
            self._pool.close(0)
            self._finish()
            raise
        self._listener = self._store.listen([hints.LANES, hints.DUE, hints.RECORDS], self._hear)
        stopping = self._done_taking
        housekeeper = Housekeeper(urgent_chores(self._runtime, self._keeper, self._options.lease), stopping)
        cleaner = Housekeeper(cleaning_chores(self._runtime), stopping)
        self._dispatched = time.monotonic()
        self._taking = self._repeat("dispatcher", self._dispatch, self._done_taking)
        self._helping = [
            self._repeat("housekeeper", housekeeper.step, stopping),
            self._repeat("cleaner", cleaner.step, stopping),
            self._repeat("timekeeper", self._timekeeper.step, stopping),
            self._repeat("recorder", self._report, stopping),
            self._repeat("payer", self._payer.step, stopping),
        ]
        self._repeat("settler", self._settler.step, self._done)
        self._repeat("keeper", self._keeper.step, self._done)
        self._repeat("watchdog", self._watchdog.step, self._done)
        self._repeat("canceller", self._obey_stop_orders, self._done)
        self._log_start()

    def request_stop(self) -> None:
        """The first request lets jobs finish within the grace period; the second does not."""
        self._stop_requests += 1
        self._alarm.set()

    def wait(self) -> None:
        """Run until asked to stop, or until a burst is over, and then shut down."""
        if self._done.is_set():
            return
        while not self._alarm.wait(1):
            pass
        self._shut_down()
        if self._failure:
            raise WorkerError(
                f"The worker stopped on an unexpected error: {self._failure!r}"
            ) from self._failure

    def jobs_ended(self, ended: Ended) -> None:
        self._settler.add(ended)
        self._dispatcher.account(ended)

    def job_progressed(self, claim: Claim) -> None:
        self._settler.add_progress(claim)

    def job_began(self, claim: Claim) -> None:
        self._accountant.note(claim)
        self._settler.wake()

    def job_spent(self, claim: Claim | None, amounts: Amounts, recorded: Callable[[], None]) -> None:
        if not claim:
            recorded()
            return
        self._dispatcher.spenders.add(claim.batch.task.name)
        self._accountant.note(claim, amounts, recorded)
        self._settler.wake()

    def job_ran_on(self, batch: Batch, seconds: float) -> None:
        self._dispatcher.charge(batch, seconds)

    def room_changed(self) -> None:
        self._dispatcher.wake()

    def _guard(self, until: float) -> None:
        self._pool.board.begun[GUARD] = until

    def _outlast(self, outage: StoreError) -> bool:
        self._log_trouble(outage)
        return not self._done.is_set()

    def _start_executors(self) -> None:
        in_process = not self._options.processes
        needed = [
            name for name, task in self._tasks.items() if not in_process or task.runs_alone(task.timeout)
        ]
        if self._setup or not needed:
            self._pool.start(self._alarm.is_set, with_spare=in_process and bool(needed))
        missing = sorted(name for name in needed if not self._pool.roster.can_isolate(name))
        if missing and not self._stop_requests:
            why = (
                "has a timeout, or is isolate or at_most_once"
                if in_process
                else "is to run with processes=1 or more"
            )
            raise WorkerError(
                f'Task "{missing[0]}" {why}, so it runs in another process, which cannot import it. Define '
                "the app and the task at the top level of a module or script."
            )

    def _dispatch(self) -> None:
        self._dispatcher.step()
        self._dispatched = time.monotonic()
        if self._dispatcher.out_of_work:
            self._done_taking.set()
            self._alarm.set()

    def _report(self) -> None:
        if not self._done_taking.wait(FLUSH_EVERY):
            self._keeper.profile.status.running = len(self._pool.running())
            self._recorder.flush()

    def _ailment(self) -> str | None:
        """Why this worker cannot take jobs now. Being full is no ailment."""
        if self._alarm.is_set():
            return "It is stopping."
        if not self._pool.has_executor():
            return "It has no executor that is ready."
        if not self._keeper.lease:
            return "It has no lease yet."
        if self._tasks and not any(map(self._pool.can_run, self._tasks)):
            return "Its executors have none of its tasks: the code has changed since it started."
        if not self._keeper.valid_lease():
            return "It cannot renew its lease."
        return "It cannot reach the store." if time.monotonic() - self._dispatched > _STUCK_AFTER else None

    def _metrics(self) -> bytes:
        from fairlane.engine.metrics import exposition

        return exposition(self._store, self._runtime.registry, self._recorder.totals())

    def _finish(self) -> None:
        self._done.set()
        if self._health:
            self._health.close()

    def _hear(self, topic: str, items: hints.Items) -> None:
        self._dispatcher.hear(topic, items)
        if keys.TIMERS in items or hints.EVERYTHING in items:
            self._timekeeper.wake()
        stop_orders = keys.stop_orders(self._keeper.lease)
        if topic == hints.RECORDS and any(
            key == hints.EVERYTHING or key.startswith(stop_orders) for key in items
        ):
            self._cancellations.set()

    def _follow_up(self, change: Change) -> None:
        """This worker need not wait for its own hints to come round."""
        self._payer.add(debts.incurred([change]))
        if lanes := hints.hints_of(change)[hints.LANES]:
            self._dispatcher.hear(hints.LANES, lanes)

    def _obey_stop_orders(self) -> None:
        self._cancellations.wait(1)
        self._cancellations.clear()
        if self._pool.busy():
            orders = self._store.list_records(keys.stop_orders(self._keeper.lease))
            if cancelled := {keys.job_id_in(order.key) for order in orders}:
                self._watchdog.cancel(cancelled)

    def _lease_changed(self, lease: str) -> None:
        self._watchdog.honour(lease, _UNWIND)

    def _shut_down(self) -> None:
        grace_ends = time.monotonic() + self._options.grace
        self._done_taking.set()
        for part in (self._dispatcher, self._timekeeper, self._payer):
            part.wake()
        self._linger(lambda: not self._taking.is_alive(), grace_ends)
        self._pool.recall()
        if self._pool.busy() and not self._is_hurried():
            log.info(
                "Stopping. Running jobs have %g s to finish; signal again to stop now.", self._options.grace
            )
            self._linger(lambda: not self._pool.busy(), grace_ends)
        self._watchdog.honour(None, 0.1 if self._is_hurried() else _UNWIND)
        self._linger(lambda: not self._pool.busy(), time.monotonic() + 2 * _UNWIND, least=_UNWIND)
        self._pool.close(0.2 if self._is_hurried() else QUIT_PATIENCE)

        goodbye = threading.Thread(target=self._hand_back, name="fairlane-goodbye", daemon=True)
        goodbye.start()
        self._linger(
            lambda: not goodbye.is_alive(), time.monotonic() + self._store.url.timeout, least=_HURRIED_GOODBYE
        )
        if goodbye.is_alive():
            log.warning("The store did not answer. This worker's jobs will run again when its lease expires.")
        self._finish()
        self._cancellations.set()
        self._listener.close()
        log.info("Stopped.")

    def _hand_back(self) -> None:
        if self._settler.wait_until_settled(self._store.url.timeout):
            with suppress(StoreError):
                self._keeper.release()
                self._recorder.flush()
        for thread in self._helping:
            thread.join()
        self._store.announcer.flush()

    def _linger(self, is_over: Callable[[], bool], until: float, least: float = 0) -> None:
        """Wait for something. A second request to stop cuts the wait to `least` seconds."""
        began, pause = time.monotonic(), 0.001
        while (
            not is_over()
            and (now := time.monotonic()) < until
            and not (self._is_hurried() and now >= began + least)
        ):
            time.sleep(pause)
            pause = min(2 * pause, 0.02)

    def _is_hurried(self) -> bool:
        return self._stop_requests > 1

    def _repeat(self, name: str, step: Callable[[], None], until: threading.Event) -> threading.Thread:
        def run() -> None:
            while not until.is_set():
                try:
                    step()
                except StoreError as error:
                    self._log_trouble(error)
                    until.wait(_TROUBLE_PAUSE)
                except BaseException as error:
                    log.exception("The worker's %s failed.", name)
                    self._failure = error
                    self._alarm.set()
                    return
                else:
                    if name == "keeper" and self._trouble_logged is not None:
                        self._trouble_logged = None
                        log.info("The store answers again.")

        thread = threading.Thread(target=run, name=f"fairlane-{name}", daemon=True)
        thread.start()
        return thread

    def _log_trouble(self, error: StoreError) -> None:
        if self._trouble_logged is None or time.monotonic() - self._trouble_logged > _TROUBLE_REMINDER:
            self._trouble_logged = time.monotonic()
            log.warning("%s. Trying again.", one_line(str(error).rstrip(".")))

    def _log_start(self) -> None:
        options, serves = self._options, self._options.serves
        filters = {"queues": serves.queues, "groups": serves.groups, "capabilities": serves.capabilities}
        log.info(
            "Worker %s is ready: %s, %d task(s), %d process(es) of %d threads and %d coroutines%s.",
            self._keeper.profile.name,
            self._store.url,
            len(self._tasks),
            options.processes,
            options.threads,
            options.coroutines,
            one_line(
                "".join(f"; {what} {', '.join(sorted(names))}" for what, names in filters.items() if names)
            ),
        )
