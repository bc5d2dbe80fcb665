"""A running job's journal: what its durable calls have done. Only its current attempt can write it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import NoReturn

from fairlane.engine import keys
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, InvalidWorkflow, StoreUnavailable, Suspended
from fairlane.model.attempt import Assignment, Suspension
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details, Wait
from fairlane.model.ids import id_text
from fairlane.model.lane import check_name, escape
from fairlane.model.state import RUNNING
from fairlane.model.stored import ABSENT, Record, StoredJob
from fairlane.store.front import on_outage

log = logging.getLogger("fairlane.worker")

_FIRST_RUN = 2
"""The version of a job that has been enqueued and taken, and no more."""

current_step: ContextVar[str | None] = ContextVar("fairlane_step", default=None)


class Journal:
    """Made for one run. It reads nothing until it must."""

    def __init__(self, runtime: Runtime, job: Assignment) -> None:
        self.runtime, self.store, self.job = runtime, runtime.store, job
        self._lock = threading.RLock()
        self._has_met_outage = False
        self.uses: dict[str, int] = {}
        """How often each signal's name has been received, and each step has failed, in this run."""
        self.stream: tuple[int, int] | None = None
        self.letters: dict[str, Record] = {}
        """Signals that were read ahead."""
        self._names: set[str] = set()
        self._has_head = False
        self._reached: set[tuple[bool, str, int]] = set()
        self._is_on_new_ground = False
        if job.version == _FIRST_RUN:
            self.details, self.calls = Details(), {}

    @cached_property
    def details(self) -> Details:
        """Good for the job's past, and not for its options."""
        stored = self.store.get([self.job.id]).get(self.job.id)
        if not stored or stored.version != self.job.version:
            self.stop()
        return Details.decode(stored.details)

    @cached_property
    def calls(self) -> dict[str, bytes]:
        prefix = keys.durable(self.job.id, "call")
        return {r.key.removeprefix(prefix): r.value for r in self.store.list_records(prefix)}

    @property
    def round(self) -> str:
        """Stays the same over a suspension or a crash, and changes when the job starts over."""
        return f"{self.details.revivals}.{self.job.attempt}.{self.details.snoozes}"

    @property
    def is_replaying(self) -> bool:
        """Whether the run has yet to reach the call at which the last one was suspended."""
        last = None if self._is_on_new_ground else self.details.wait
        return last is not None and _place(last) not in self._reached

    @contextmanager
    def call(self) -> Iterator[None]:
        """Around each durable call."""
        with self._lock, self._outlasting_outages():
            yield

    def enter(self, kind: str, name: object, *, once: bool = True) -> str:
        """Begin a durable call. Returns the name of its entry."""
        if self.job.suspension:
            raise Suspended
        if self.job.stopped:
            self.stop()
        try:
            name = check_name(f"The name of a {kind}", name)
        except InvalidOption as error:
            raise self.hopeless(error) from None
        if kind != "step" and (step := current_step.get()):
            advice = "The step would start again on resuming. Call it between steps."
            raise self.hopeless(InvalidWorkflow(f'{kind} was called inside the step "{step}". {advice}'))
        if kind != "step" and self.runtime.registry.tasks[self.job.task].policy.at_most_once:
            raise self.hopeless(
                InvalidWorkflow(
                    f"{self.job.task} is at_most_once, so it cannot {kind}: it would start again."
                )
            )
        if once and name in self._names:
            advice = f'Give each call its own, as in f"{name}-{{index}}".'
            raise self.hopeless(InvalidWorkflow(f'The step name "{name}" is used twice in one job. {advice}'))
        if once:
            self._names.add(name)
        return f"{kind}/{escape(name)}"

    def free_name(self, name: str) -> None:
        self._names.discard(name)

    def reach(self, entry: str, wait: Wait | None = None) -> None:
        """The run has come to this call. No replay goes past one that is new."""
        self._is_on_new_ground |= entry not in self.calls
        if wait:
            self._reached.add(_place(wait))

    def keep(self, entry: str, value: bytes) -> None:
        change = self.entry_change(entry, value)
        # Creating costs a store less than putting, but conflicts with itself if its reply is lost.
        with self._outlasting_outages():
            if entry in self.calls or not self._applies(Change(create=change.put)):
                self.commit(change)
        self.calls[entry] = value

    def entry_change(self, entry: str, value: bytes) -> Change:
        return Change(put=[Record.new(keys.durable(self.job.id, "call") + entry, value)])

    def fenced(self, change: Change, *, rings: bool = False) -> Change:
        """With `rings`, its last put is a new head."""
        change.expect_jobs.append(StoredJob(RUNNING, 0, "", self.job.version, self.job.id, "", 0, 0, b""))
        if rings or not self._has_head:
            change.put.append(Record.new(keys.journal(self.job.id), due=self.store.now()))
        return change

    def commit(self, change: Change) -> None:
        """The change must be safe to repeat."""
        if not self._applies(change):
            self.stop()

    def _applies(self, change: Change) -> bool:
        applied = self.store.apply(self.fenced(change)) is Verdict.APPLIED
        self._has_head |= applied
        return applied

    @contextmanager
    def _outlasting_outages(self) -> Iterator[None]:
        """An outage is no failure of the job's, so it must not cost an attempt, or a step's result."""
        token = on_outage.set(self._wait_on)
        try:
            yield
        finally:
            on_outage.reset(token)

    def _wait_on(self, outage: StoreUnavailable) -> None:
        if self.job.stopped:
            self.stop()
        if not self._has_met_outage:
            self._has_met_outage = True
            log.warning("Job %s waits for the store. %s", id_text(self.job.id), outage)

    def bell(self) -> int:
        """To be read before looking for what the job would wait for."""
        head = self.store.read([keys.journal(self.job.id)]).get(keys.journal(self.job.id))
        return head.version if head else ABSENT

    def suspend(self, wait: Wait, bell: int = ABSENT) -> NoReturn:
        self.job.suspension = self.job.suspension or Suspension(wait, bell)
        raise Suspended

    def stop(self) -> NoReturn:
        """The attempt has been cancelled or overtaken."""
        self.job.noticed_stop = True
        raise Suspended

    def hopeless[E: BaseException](self, error: E) -> E:
        """If the job lets this error out, it fails without a retry, which would only raise it again."""
        self.job.hopeless = error
        return error


def _place(wait: Wait) -> tuple[bool, str, int]:
    """Only signals have names of their own."""
    return wait.kind == "receive", wait.name, wait.nth
