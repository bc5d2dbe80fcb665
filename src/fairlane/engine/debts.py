"""Does what follows from jobs' ends. A debt is deleted by the commit that pays it, so it is paid once."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import msgpack

from fairlane.engine import cancel, debounce, keys
from fairlane.engine.cascade import Cascade
from fairlane.engine.finish import debt, recheck_request
from fairlane.model.change import Change, Verdict
from fairlane.model.duty import CHANGE, DEBOUNCE, ORPHANS, SPARE, SUCCESS, Duty, on_itself
from fairlane.model.graph import id_at, indexes_in, size_of, split
from fairlane.model.journal import Gathering
from fairlane.model.salvage import salvage
from fairlane.model.state import CANCELLED
from fairlane.model.stored import Record, StoredJob
from fairlane.store import Store
from fairlane.store.front import PAGE

_decode = msgpack.Decoder(list[Duty]).decode
_decode_gathering = msgpack.Decoder(Gathering).decode
_PREFIX = f"{keys.OWED}/"
_REASONS = {SPARE: "first() had its results from other jobs", ORPHANS: "its parent was cancelled"}


def discharge(store: Store, duties: Sequence[Duty], known: Mapping[bytes, StoredJob] = {}) -> Change:
    """As much as one commit should hold, with a debt for the rest. `known` jobs are moved by that commit."""
    change, rest = Change(), [duty for duty in duties if duty.kind in _REASONS]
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
    """Do a bounded part. Returns what is owed after it."""
    now, later = debts[:PAGE], debts[PAGE:]
    read = [salvage(_decode, record, "the jobs that wait on others are looked at again") for record in now]
    duties = [duty for each in read for duty in each or ()]
    left, cancelled = _cancel(store, [duty for duty in duties if duty.kind in _REASONS])
    # Those of a cancellation that conflicted do not exist.
    owed = [*later, *store.read(record.key for record in incurred(cancelled)).values()]
    change = discharge(store, [*(duty for duty in duties if duty.kind not in _REASONS), *left])
    change.expect |= {record.key: record.version for record in now}
    change.delete += [record.key for record in now]
    change.put += [recheck_request(store.now())] if None in read else []
    if store.apply(change) is Verdict.APPLIED:
        return [*owed, *incurred([change])]
    # A commit whose reply was lost conflicts with itself, and has left its debts all the same.
    return [*store.read(record.key for record in [*now, *incurred([change])]).values(), *owed]


def pay(store: Store, debts: Sequence[Record]) -> None:
    while debts:
        debts = pay_some(store, debts)


def _cancel(store: Store, duties: Sequence[Duty]) -> tuple[list[Duty], list[Change]]:
    """Cancel a page of jobs, by commits that are safe to repeat. Returns the duties left, and the changes."""
    doomed: dict[bytes, int] = {}
    queue = list(duties)
    for _ in range(PAGE):
        if not queue or len(doomed) >= PAGE:
            break
        if not (duty := queue.pop()).targets:
            queue += _orphans(store, duty.subject)
            continue
        rest, last = split(duty.targets, max(0, size_of(duty.targets) - (PAGE - len(doomed))))
        doomed |= {id_at(duty.subject, index): duty.kind for index in indexes_in(last)}
        queue += [Duty(duty.kind, duty.subject, rest)] if size_of(rest) else []
    jobs, changes = store.get(list(doomed)), []
    for kind in set(doomed.values()):
        for batch in cancel.batches([job for id, job in jobs.items() if doomed[id] == kind]):
            decided = list(cancel.cancellations(store, batch, _REASONS[kind]))
            verdicts = store.commit([change for _, change in decided])
            for (job, change), verdict in zip(decided, verdicts, strict=True):
                changes.append(change)
                if verdict is not Verdict.APPLIED:
                    queue.append(on_itself(kind, job.id))
    return queue, changes


def _orphans(store: Store, parent: bytes) -> Iterable[Duty]:
    records = list(store.list_records(keys.durable(parent, "call/gather")))
    # A parent that has been retried meanwhile needs its children.
    if records and all(job.state == CANCELLED for job in store.get([parent]).values()):
        for record in records:
            if gathering := salvage(_decode_gathering, record, "its children are not cancelled"):
                yield Duty(ORPHANS, gathering.stem, [(0, gathering.jobs)])
