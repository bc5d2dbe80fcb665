"""Does what follows from jobs' ends. A debt is deleted by the commit that pays it, so it is paid once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec import msgpack

from fairlane.engine import cancel, debounce, keys
from fairlane.engine.cascade import Cascade
from fairlane.engine.finish import debt
from fairlane.model.change import Change, Verdict
from fairlane.model.duty import CHANGE, DEBOUNCE, ORPHANS, SPARE, SUCCESS, Duty
from fairlane.model.graph import id_at, indexes_in, split
from fairlane.model.journal import Gathering
from fairlane.model.stored import Record, StoredJob
from fairlane.store import Store
from fairlane.store.front import PAGE

_decode = msgpack.Decoder(list[Duty]).decode
_PREFIX = f"{keys.OWED}/"
_REASONS = {SPARE: "first() had its results from other jobs", ORPHANS: "its parent was cancelled"}


def discharge(store: Store, duties: Sequence[Duty], known: Mapping[bytes, StoredJob] = {}) -> Change:
    """As much as one commit should hold, with a debt for the rest. `known` jobs are moved by that commit."""
    change, rest = Change(), [duty for duty in duties if duty.kind in _REASONS]
    # Cancelling could move a job that the other duties move too, so it has commits of its own.
    if len(rest) == len(duties):
        change, rest = _cancel(store, rest)
    if edges := [duty for duty in duties if duty.kind in (SUCCESS, CHANGE)]:
        change, left = Cascade(store, known).run(edges)
        rest += left
    if names := [duty.key for duty in duties if duty.kind == DEBOUNCE]:
        if edges:  # a debounced job may be the parent that the cascade wakes
            rest += [duty for duty in duties if duty.kind == DEBOUNCE]
        else:
            change = debounce.release(store, names, known)
    if rest:
        change.put.append(debt(rest, store.now()))
    return change


def incurred(changes: Iterable[Change]) -> list[Record]:
    return [record for change in changes for record in change.put if record.key.startswith(_PREFIX)]


def pay_some(store: Store, debts: Sequence[Record]) -> list[Record]:
    """Make one commit. Returns what is owed after it."""
    now, later = debts[:PAGE], debts[PAGE:]
    change = discharge(store, [duty for record in now for duty in _decode(record.value)])
    change.expect |= {record.key: record.version for record in now}
    change.delete += [record.key for record in now]
    if store.apply(change) is Verdict.APPLIED:
        return [*later, *incurred([change])]
    return [*store.read(record.key for record in now).values(), *later]


def pay(store: Store, debts: Sequence[Record]) -> None:
    while debts:
        debts = pay_some(store, debts)


def _cancel(store: Store, duties: Sequence[Duty]) -> tuple[Change, list[Duty]]:
    doomed: dict[bytes, str] = {}
    queue = list(reversed(duties))
    for _ in range(PAGE):
        if not queue or len(doomed) >= PAGE:
            break
        if not (duty := queue.pop()).targets:
            queue += _gatherings(store, duty.subject)
            continue
        targets, rest = split(duty.targets, PAGE - len(doomed))
        doomed |= {id_at(duty.subject, index): _REASONS[duty.kind] for index in indexes_in(targets)}
        queue += [Duty(duty.kind, duty.subject, rest)] if rest else []
    jobs, change = store.get(list(doomed)), Change()
    for reason in set(doomed.values()):
        chosen = [job for id, job in jobs.items() if doomed[id] == reason]
        change.include(Change.merge(each for _, each in cancel.cancellations(store, chosen, reason)))
    return change, queue[::-1]


def _gatherings(store: Store, parent: bytes) -> Iterable[Duty]:
    for record in store.list_records(keys.durable(parent, "call/gather")):
        gathering = msgpack.decode(record.value, type=Gathering)
        yield Duty(ORPHANS, gathering.stem, [(0, gathering.jobs)])
