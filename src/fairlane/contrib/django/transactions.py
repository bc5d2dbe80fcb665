"""An enqueue inside `atomic()`: it joins the transaction if it can, and otherwise waits for the commit."""

import logging
from collections.abc import Iterable
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from fairlane import submit
from fairlane.engine import enqueue
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.prepare import refuse_options
from fairlane.engine.rehearsal import keys_of, rehearse
from fairlane.engine.runtime import Runtime
from fairlane.errors import DuplicateJob, InvalidOption
from fairlane.job import Job
from fairlane.model.call import JobOptions
from fairlane.model.draft import Draft
from fairlane.model.ids import parse_id
from fairlane.store import Store
from fairlane.store.joined import shares_database, within

log = logging.getLogger("fairlane")


def enlist(runtime: Runtime, draft: Draft[JobOptions]) -> list[Job[Any]] | None:
    in_transaction = [each for each in connections.all(initialized_only=True) if _is_in_transaction(each)]
    if not (in_transaction and draft.ids):
        return None
    shared = next((each for each in in_transaction if shares_database(runtime.store, each)), None)
    awaited = [each for each in in_transaction if _will_commit(each)]
    # Debouncing moves a job that a worker may be about to take, which no transaction may hold up.
    is_debounced = draft.has_keys and any(options.debounce for options in draft.options)
    if shared and (not awaited or (awaited == [shared] and not is_debounced)):
        for options in () if shared.in_atomic_block else draft.options:
            refuse_options(options, "with autocommit off, outside atomic()", "debounce")
        return submit.join(runtime, draft, shared)
    if not awaited:
        return None
    for connection in awaited:
        if not connection.settings_dict["AUTOCOMMIT"] and not connection.commit_on_exit:
            raise InvalidOption(
                f'This job would wait for a commit of the database "{connection.alias}", which Django does '
                "not report, as its AUTOCOMMIT is off. Enqueue after the commit, outside atomic()."
            )
    deferred = _Deferred(runtime, draft, awaited)
    if shared:
        within(runtime.store, shared, deferred.foresee)
    else:
        deferred.foresee(None)
    for connection in awaited:
        connection.on_commit(deferred)
    return deferred.jobs


def commit_for_test() -> None:
    for connection in connections.all(initialized_only=True):
        for _, callback, *_robust in () if _will_commit(connection) else connection.run_on_commit:
            if isinstance(callback, _Deferred):
                callback.write()


def _is_in_transaction(connection: BaseDatabaseWrapper) -> bool:
    return connection.in_atomic_block or (connection.connection is not None and not connection.autocommit)


def _will_commit(connection: BaseDatabaseWrapper) -> bool:
    """The blocks that Django's TestCase puts around a test never do."""
    return not all(getattr(block, "_from_testcase", False) for block in connection.atomic_blocks)


class _Uncapped(BacklogCaps):
    def any(self) -> bool:
        return False


class _Deferred:
    """Jobs that are written once each of some transactions has called this, on its commit."""

    def __init__(
        self, runtime: Runtime, draft: Draft[JobOptions], awaited: list[BaseDatabaseWrapper]
    ) -> None:
        self._runtime, self._draft, self._keys = runtime, draft, keys_of(draft)
        self._commits_to_go = len(awaited)
        self._is_written = False
        self._earlier = list(self._holders_of_my_keys(awaited[0]))
        self.jobs: list[Job[Any]] = []

    def foresee(self, transaction: Store | None) -> None:
        """A duplicate or a full backlog is found now, while the caller can still roll back."""
        store, caps = transaction or self._runtime.store, submit.caps_for(self._runtime, transaction)
        self.jobs = submit.handles(self._runtime, rehearse(store, caps, self._draft, self._earlier))

    def __call__(self) -> None:
        self._commits_to_go -= 1
        if not self._commits_to_go:
            self.write()

    def write(self) -> None:
        if self._is_written:
            return
        self._is_written = True
        try:
            if self._write(self._draft):
                # Someone took a key meanwhile. It is too late to refuse the others with it.
                for at, job in enumerate(self.jobs):
                    self._write_one(at, job)
            else:
                self._correct(self.jobs, self._draft)
        except Exception as error:
            error.add_note(
                f"The transaction has committed, but its enqueue of {self._draft.options[0].task} failed, "
                "and the commit's later callbacks were not run."
            )
            raise

    def _write(self, draft: Draft[JobOptions]) -> Exception | None:
        """The backlog had room when the caller asked, and so the jobs are let in."""
        store = self._runtime.store
        return enqueue.write(store, _Uncapped(store), [draft])[0]

    def _write_one(self, at: int, job: Job[Any]) -> None:
        one = self._draft.part([at])
        one.has_keys = True
        if not isinstance(refusal := self._write(one), DuplicateJob):
            self._correct([job], one)
            return
        log.warning("A job of %s was not enqueued after the commit: %s", one.options[0].task, refusal)
        job.created, job._id = False, parse_id(refusal.job_id) if refusal.job_id else one.ids[0]

    def _correct(self, jobs: list[Job[Any]], written: Draft[JobOptions]) -> None:
        for at, job in enumerate(jobs):
            job._id, job.created = written.ids[at], at not in written.existing

    def _holders_of_my_keys(self, connection: BaseDatabaseWrapper) -> Iterable[Draft[JobOptions]]:
        """Among this transaction's earlier enqueues. Django drops those whose savepoint was rolled back."""
        unclaimed = set(self._keys)
        for _, callback, *_robust in connection.run_on_commit if unclaimed else ():
            if isinstance(callback, _Deferred) and not unclaimed.isdisjoint(callback._keys):
                unclaimed -= callback._keys
                yield callback._draft
