"""Debounced jobs: a key has at most one job that has not started, which waits for the one that has."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, msgpack
from msgspec.structs import replace

from fairlane.engine import keys
from fairlane.engine.additions import additions
from fairlane.engine.finish import recheck_request
from fairlane.engine.prepare import parse_lane
from fairlane.model.call import JobOptions
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.draft import Draft
from fairlane.model.lane import without_keys
from fairlane.model.salvage import salvage
from fairlane.model.state import READY, RUNNING, UNFINISHED, WAITING
from fairlane.model.stored import Record, StoredJob
from fairlane.rules.endings import Next, when_due
from fairlane.store import Store


class _Burst(Struct, array_like=True):
    """A run of triggers that one job stands for."""

    job: bytes
    first: int
    ahead: bytes | None = None
    """The key's job that had started when this one was made."""


class _Key:
    """A debounce key as it was read."""

    def __init__(self, record: Record | None, jobs: Mapping[bytes, StoredJob]) -> None:
        self.record = record
        self.burst = burst = _burst(record)
        found = (jobs.get(id) for id in ((burst.job, burst.ahead) if burst else ()) if id)
        unfinished = [job for job in found if job and job.state in UNFINISHED]
        self.pending = next((job for job in unfinished if not _has_started(job)), None)
        self.ahead = next((job for job in unfinished if job is not self.pending), None)


_decode = msgpack.Decoder(_Burst).decode


class Triggers:
    """The debounced calls of some drafts. For each key, the last one's arguments win."""

    def __init__(self, store: Store, drafts: Sequence[Draft[JobOptions]]) -> None:
        names = [key_of(d, at) for d in drafts for at, options in enumerate(d.options) if options.debounce]
        self._keys = _read(store, names, {})
        self._latest: dict[str, Draft[JobOptions]] = {}

    def add(self, draft: Draft[JobOptions], at: int) -> bytes:
        """Returns the id of the job that will run for it."""
        name, one = key_of(draft, at), draft.part([at])
        if earlier := self._latest.get(name):
            one.ids = earlier.ids
        elif pending := self._keys[name].pending:
            one.ids = [pending.id]
        # A worker adds the limits' keys when the arguments can no longer change much.
        one.lanes = [without_keys(one.lanes[0])]
        self._latest[name] = one
        return one.ids[0]

    def change(self, now: int) -> Change:
        return Change.merge(_trigger(name, self._keys[name], one, now) for name, one in self._latest.items())


def release(store: Store, names: Sequence[str], known: Mapping[bytes, StoredJob]) -> Change:
    """A job under each of these keys has finished. `known` jobs are as the same commit leaves them."""
    change, now = Change(), store.now()
    for name, key in _read(store, names, known).items():
        if not key.record:
            continue
        change.put += [] if key.burst else [recheck_request(now)]
        # The new version fences a trigger that still saw that job running.
        change.expect[name] = key.record.version
        if key.pending or key.ahead:
            change.put.append(Record.new(name, key.record.value))
        else:
            change.delete.append(name)
        if key.pending and key.pending.state == WAITING and not key.ahead:
            to = when_due(Details.decode(key.pending.details).scheduled_for or now, now)
            change.move.append(key.pending.moved(to.state, to.at, rank=to.rank))
    return change


def is_known(store: Store, name: str, job: StoredJob) -> bool:
    """Whether the key's record still names the job, without which nothing would release it."""
    burst = _burst(store.read([name]).get(name))
    return burst is not None and burst.job == job.id


def _trigger(name: str, key: _Key, one: Draft[JobOptions], now: int) -> Change:
    [options], pending = one.options, key.pending
    assert options.debounce
    first = key.burst.first if key.burst and pending else now
    due = options.debounce.due(first, now)
    change = additions(
        replace(one, options=[replace(options, run_at=due)]), now, now, marks=[Details(debounce=name)]
    )
    job = change.add[0]
    to = Next(WAITING, now, due) if key.ahead else when_due(due, now)
    if not pending:
        job.state, job.at, job.rank = to
    else:
        if pending.state == to.state == READY:
            to = Next(READY, pending.at, pending.rank)
        change.add.clear()
        change.delete += keys.places_in_order(parse_lane(pending.lane), pending)
        change.move.append(
            pending.moved(
                to.state, to.at, rank=to.rank, lane=job.lane, details=job.details, payload=job.payload
            )
        )
    change.put += [recheck_request(now)] if key.record and not key.burst else []
    burst = _Burst(job.id, first, key.ahead.id if key.ahead else None)
    return change.swap(key.record, Record.new(name, msgpack.encode(burst)))


def _read(store: Store, names: Sequence[str], known: Mapping[bytes, StoredJob]) -> dict[str, _Key]:
    records = store.read(set(names))
    bursts = list(filter(None, map(_burst, records.values())))
    jobs = store.get([id for burst in bursts for id in (burst.job, burst.ahead) if id]) | dict(known)
    return {name: _Key(records.get(name), jobs) for name in names}


def _burst(record: Record | None) -> _Burst | None:
    return salvage(_decode, record, "that key's next trigger makes a new job")


def key_of(draft: Draft[JobOptions], at: int) -> str:
    options = draft.options[at]
    assert options.debounce
    return keys.debounce(options.task, parse_lane(draft.lanes[at]).group, str(options.debounce.key))


def _has_started(job: StoredJob) -> bool:
    return job.state == RUNNING or bool(Details.decode(job.details).history)
