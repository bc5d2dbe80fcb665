"""Turns a change into a call of one of the functions in writes.sql."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Protocol

from fairlane.model.change import Change
from fairlane.model.state import RUNNING
from fairlane.model.stored import Record

_by_id, _by_key = attrgetter("id"), attrgetter("key")


class Encoding[V](Protocol):
    """Binary on our own connections, and text on a caller's."""

    def text(self, value: str) -> V: ...
    def texts(self, values: Sequence[str]) -> V: ...
    def byteas(self, values: Sequence[bytes]) -> V: ...
    def integers(self, values: Sequence[int]) -> V: ...
    def bigints(self, values: Sequence[int]) -> V: ...


def apply_arguments[V](change: Change, to: Encoding[V]) -> list[V]:
    return [*_records(change, to), *_moves(change, to), *add_jobs_arguments(change, to)]


def _records[V](change: Change, to: Encoding[V]) -> list[V]:
    locked = change.records_written() | change.expect.keys()
    # Whoever ends a lease then moves its running jobs, by version. So a change that only moves running
    # jobs is ordered against that already, and need not queue behind the worker's takes for the lease.
    makes = change.add or change.create
    if change.lease and (locked or makes or any(old.state != RUNNING for old in change.jobs_read())):
        locked.add(change.lease)
    steps = change.increment
    return [
        to.text(change.lease),
        to.texts(sorted(locked)),
        to.texts(list(change.expect)),
        to.bigints(list(change.expect.values())),
        *_columns(change.put, to),
        *_columns(sorted(change.create, key=_by_key), to),
        to.texts(change.delete),
        to.texts([step.key for step in steps]),
        to.bigints([step.by for step in steps]),
        to.bigints([step.low for step in steps]),
        to.bigints([step.high for step in steps]),
    ]


def _columns[V](records: Sequence[Record], to: Encoding[V]) -> list[V]:
    return [
        to.texts([record.key for record in records]),
        to.bigints([record.version for record in records]),
        to.byteas([record.value for record in records]),
        to.bigints([-1 if record.due is None else record.due for record in records]),
    ]


def _moves[V](change: Change, to: Encoding[V]) -> list[V]:
    # When there are only moves, the update takes the locks itself.
    locked = sorted(change.jobs_read(), key=_by_id) if change.remove or change.expect_jobs else []
    moved = sorted([new for _, new in change.move], key=_by_id)
    rewritten = [job for job in moved if job.payload]
    return [
        to.byteas([job.id for job in locked]),
        to.integers([job.version for job in locked]),
        to.byteas([job.id for job in change.remove]),
        to.byteas([job.id for job in moved]),
        to.integers(_folded([job.version - 1 for job in moved])),
        to.integers(_folded([job.state for job in moved])),
        to.bigints(_folded([job.at for job in moved])),
        to.texts(_folded([job.lease for job in moved])),
        to.texts(_folded([job.lane for job in moved])),
        to.bigints(_folded([job.rank for job in moved])),
        to.byteas([job.details for job in moved]),
        to.byteas(_folded([job.result for job in moved])),
        to.byteas([job.id for job in rewritten]),
        to.byteas([job.payload for job in rewritten]),
    ]


def add_jobs_arguments[V](change: Change, to: Encoding[V]) -> list[V]:
    added, deltas = change.add, change.counts_changed()
    return [
        to.byteas([job.id for job in added]),
        to.integers(_folded([job.state for job in added])),
        to.bigints(_folded([job.at for job in added])),
        to.texts(_folded([job.lane for job in added])),
        to.bigints(_folded([job.rank for job in added])),
        to.bigints(_folded([job.created for job in added])),
        to.byteas(_folded([job.details for job in added])),
        to.byteas([job.payload for job in added]),
        to.integers([state for state, _ in deltas]),
        to.texts([lane for _, lane in deltas]),
        to.bigints(list(deltas.values())),
    ]


def _folded[T](column: list[T]) -> list[T]:
    """One value, if it stands for all."""
    return column[:1] if len(column) > 1 and column.count(column[0]) == len(column) else column
