"""Starts a worker's parts, each on its own thread, and stops them in the right order."""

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
from fairlane.worker.board import GUARD
from fairlane.worker.claims import Batch, Claim, Ended
from fairlane.worker.crew import Crew
from fairlane.worker.dispatcher import Dispatcher
from fairlane.worker.health import HealthServer
from fairlane.worker.housekeeper import Housekeeper, cleaning_chores, urgent_chores
from fairlane.worker.keeper import LeaseKeeper, profile_of
from fairlane.worker.logs import log, one_line
from fairlane.worker.messages import Setup
from fairlane.worker.options import WorkerOptions
from fairlane.worker.payer import Payer
from fairlane.worker.pool import Pool
from fairlane.worker.recorder import FLUSH_EVERY, Recorder
from fairlane.worker.roster import QUIT_PATIENCE
from fairlane.worker.settler import Settler
from fairlane.worker.stopping import Stopping
from fairlane.worker.timekeeper import Timekeeper
from fairlane.worker.watchdog import Watchdog
lazy from fairlane.engine.metrics import exposition

_UNWIND = 1.0
"""Seconds that interrupted jobs get for their `finally` blocks."""
_HURRIED_GOODBYE = 2.0
_STUCK_AFTER = 5.0
"""An idle dispatcher reads from the store twice a second."""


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
        self._stopping = Stopping()
        self._crew = Crew(self._stopping.alarm.set)
        self._done_taking, self._done = threading.Event(), threading.Event()
        self._cancellations = threading.Event()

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
            if self._stopping.requests:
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
        repeat, until = self._crew.repeat, self._done_taking
        housekeeper = Housekeeper(urgent_chores(self._runtime, self._keeper, self._options.lease), until)
        cleaner = Housekeeper(cleaning_chores(self._runtime), until)
        self._dispatched = time.monotonic()
        self._taking = repeat("dispatcher", self._dispatch, until)
        self._reporting = repeat("recorder", self._report, until)
        self._helping = [
            self._reporting,
            repeat("housekeeper", housekeeper.step, until),
            repeat("cleaner", cleaner.step, until),
            repeat("timekeeper", self._timekeeper.step, until),
            repeat("payer", self._payer.step, until),
        ]
        repeat("settler", self._settler.step, self._done)
        repeat("keeper", self._keep_lease, self._done)
        repeat("watchdog", self._watchdog.step, self._done)
        repeat("canceller", self._obey_stop_orders, self._done)
        summary = one_line(self._options.summary())
        log.info("Worker %s is ready: %s, %s.", self._keeper.profile.name, self._store.url, summary)

    def request_stop(self) -> None:
        """The first request lets jobs finish within the grace period; the second does not."""
        self._stopping.request()

    def wait(self) -> None:
        """Run until asked to stop, or until a burst is over, and then shut down."""
        if self._done.is_set():
            return
        while not self._stopping.alarm.wait(1):
            pass
        self._shut_down()
        if failure := self._crew.failure:
            raise WorkerError(f"The worker stopped on an unexpected error: {failure!r}") from failure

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
        self._crew.note_trouble(outage)
        return not self._done.is_set()

    def _start_executors(self) -> None:
        in_process = not self._options.processes
        needed = [
            name for name, task in self._tasks.items() if not in_process or task.runs_alone(task.timeout)
        ]
        if self._setup or not needed:
            self._pool.start(self._stopping.alarm.is_set, with_spare=in_process and bool(needed))
        missing = sorted(name for name in needed if not self._pool.roster.can_isolate(name))
        if missing and not self._stopping.requests:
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
            self._stopping.alarm.set()

    def _keep_lease(self) -> None:
        self._keeper.step()
        self._crew.note_answer()

    def _report(self) -> None:
        if not self._done_taking.wait(FLUSH_EVERY):
            self._keeper.profile.status.running = len(self._pool.running())
            self._recorder.flush()

    def _ailment(self) -> str | None:
        """Why this worker cannot take jobs now. Being full is no ailment."""
        if self._stopping.alarm.is_set():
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
        stopping = self._stopping
        grace_ends = time.monotonic() + self._options.grace
        self._done_taking.set()
        for part in (self._dispatcher, self._timekeeper, self._payer):
            part.wake()
        stopping.linger(lambda: not self._taking.is_alive(), grace_ends)
        self._pool.recall()
        if self._pool.busy() and not stopping.is_hurried():
            log.info(
                "Stopping. Running jobs have %g s to finish; signal again to stop now.", self._options.grace
            )
            stopping.linger(lambda: not self._pool.busy(), grace_ends)
        self._watchdog.honour(None, 0.1 if stopping.is_hurried() else _UNWIND)
        stopping.linger(lambda: not self._pool.busy(), time.monotonic() + 2 * _UNWIND, least=_UNWIND)
        self._pool.close(0.2 if stopping.is_hurried() else QUIT_PATIENCE)

        goodbye = threading.Thread(target=self._hand_back, name="fairlane-goodbye", daemon=True)
        goodbye.start()
        stopping.linger(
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
                self._reporting.join()  # its committer serves one thread at a time
                self._recorder.flush()
        for thread in self._helping:
            thread.join()
        self._store.announcer.flush()
