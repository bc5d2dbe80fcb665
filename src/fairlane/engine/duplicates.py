"""Enqueues jobs that have keys. Each key commits with its job, and is judged by that job's real state."""

from collections.abc import Iterator, Mapping, Sequence
from os import urandom
from typing import NamedTuple

from msgspec import msgpack

from fairlane.engine import backlog, keys
from fairlane.engine.additions import additions
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.debounce import Triggers
from fairlane.engine.landing import lands
from fairlane.engine.prepare import parse_lane
from fairlane.errors import DuplicateJob, FairlaneError
from fairlane.model.call import JobOptions
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details
from fairlane.model.draft import Draft
from fairlane.model.duplicates import OnDuplicate
from fairlane.model.ids import id_text
from fairlane.model.salvage import salvage
from fairlane.model.state import READY
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND, micros
from fairlane.rules.duplicates import KEY_TTL, Holder, bars_retry, is_held, wants_new_job
from fairlane.store import Store
from fairlane.store.front import PAGE

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Holder).decode
_NOBODY = Holder(bytes(16), "", 0)
_decode_roll = msgpack.Decoder(list[str]).decode
_DEFAULT_TTL = micros(KEY_TTL)
_ROLL = "roll"
"""The kind of record that lists keys which were taken together. Due when the first may be free."""
_SHORTEST_ROLL = 20

Holders = dict[str, tuple[Holder, int | None]]
"""By the key's record: its holder, and that job's state."""


class _Outcome(NamedTuple):
    new: list[int]
    """The positions that make jobs, but for debounced ones."""
    marks: list[Details]
    existing: dict[int, bytes]


def write(
    store: Store, caps: BacklogCaps, drafts: Sequence[Draft[JobOptions]], now: int
) -> list[FairlaneError | None]:
    names = [
        [o.idempotency_key and keys.idempotency(o.task, o.idempotency_key) for o in d.options] for d in drafts
    ]
    # Most keys are new, so the first try reads none. A refusal must rest on what is really there.
    records: dict[str, Record] = {}
    holders: Holders = {}
    must_read, too_many = caps.any(), dict[int, FairlaneError]()
    while True:
        if must_read:
            records, holders = _read(store, [name for each in names for name in each if name])
        taken: dict[str, Holder] = {}
        # A duplicate is judged anew each time, since the draft that held its key may have been refused.
        triggers, outcomes, refusals = Triggers(store, drafts), {}, dict(too_many)
        for number, draft in enumerate(drafts):
            try:
                if number not in refusals:
                    outcomes[number] = _judge(draft, names[number], holders, taken, triggers, now)
            except DuplicateJob as duplicate:
                refusals[number] = duplicate
        if full := _over_backlog(store, caps, drafts, outcomes):
            too_many |= full
            continue
        change = Change.merge([*_changes(store, drafts, outcomes, now), triggers.change(now)])
        _take(change, records, taken)
        if (change.add or change.move) and lands(store, change):
            break
        if not (change.add or change.move) and (must_read or not refusals):
            break
        must_read, too_many = True, {}
    for number, outcome in outcomes.items():
        drafts[number].existing = set(outcome.existing)
        for at, id in outcome.existing.items():
            drafts[number].ids[at] = id
    return [refusals.get(number) for number in range(len(drafts))]


def retake(store: Store, jobs: Sequence[tuple[StoredJob, Details]]) -> dict[bytes, Change | DuplicateJob]:
    """For each job with a key that is to be retried: the change that gives it the key, or why not."""
    records, holders = _read(store, [details.key for _, details in jobs if details.key])
    now, outcomes = store.now(), dict[bytes, Change | DuplicateJob]()
    for job, details in jobs:
        if not details.key:
            continue
        group, (holder, state) = parse_lane(job.lane).group, holders.get(details.key, (None, None))
        rival = holder if holder and holder.job != job.id and is_held(holder, state, now) else None
        if rival and bars_retry(rival, state, group):
            other = id_text(rival.job) if rival.group == group else None
            whose = f"job {other}" if other else "a job of another group"
            message = f"Job {id_text(job.id)} was not retried: its idempotency key has passed to {whose}."
            outcomes[job.id] = DuplicateJob(message, other)
        elif rival and rival.shares:
            outcomes[job.id] = Change()
        else:
            own = holder if holder and holder.job == job.id else Holder(job.id, group, details.key_until)
            # The new version fences an enqueue that has seen this job as finished.
            outcomes[job.id] = Change().swap(
                records.get(details.key), Record.new(details.key, _encode(own), own.until)
            )
    return outcomes


def drop_free(store: Store) -> Iterator[None]:
    """Delete the keys that are no longer held, yielding after each page."""
    while rolls := store.due_records(_ROLL, store.now(), 1):
        # A key that has a due time has been taken again since.
        names = salvage(_decode_roll, rolls[0], "every key is looked at")
        found = store.list_records(f"{keys.KEY}/") if names is None else store.read(names).values()
        if Verdict.CONFLICT not in _review(store, [record for record in found if record.due is None]):
            store.apply(Change(delete=[rolls[0].key]))
        yield
    while records := store.due_records(keys.KEY, store.now()):
        _review(store, records)
        yield


def _review(store: Store, records: Sequence[Record]) -> list[Verdict]:
    now, holders, changes = store.now(), _holders(store, records), []
    for record in records:
        holder, state = holders[record.key]
        if is_held(holder, state, now):
            # The longer a job has waited, the less often it is asked after.
            again = max(holder.until, now + max(5 * SECOND, now - holder.until))
            changes.append(Change().swap(record, Record.new(record.key, record.value, again)))
        else:
            changes.append(Change(expect={record.key: record.version}, delete=[record.key]))
    return store.commit(changes)


def _read(store: Store, names: list[str]) -> tuple[dict[str, Record], Holders]:
    records = store.read(names)
    return records, _holders(store, list(records.values()))


def _holders(store: Store, records: Sequence[Record]) -> Holders:
    holders = {each.key: salvage(_decode, each, "that key counts as free") or _NOBODY for each in records}
    jobs = store.get([holder.job for holder in holders.values()])
    return {key: (each, jobs[each.job].state if each.job in jobs else None) for key, each in holders.items()}


def _judge(
    draft: Draft[JobOptions],
    names: Sequence[str | None],
    stored: Holders,
    taken: dict[str, Holder],
    triggers: Triggers,
    now: int,
) -> _Outcome:
    """If it raises, `taken` and `triggers` are as they were."""
    outcome, own, debounced = _Outcome([], [], {}), dict[str, Holder](), []
    new, marks, existing = outcome
    previous_lane, usual_until, sharing = None, now + _DEFAULT_TTL, OnDuplicate.ALLOW_REUSE
    for at, (id, options, lane, name) in enumerate(
        zip(draft.ids, draft.options, draft.lanes, names, strict=True)
    ):
        if name:
            if lane is not previous_lane:
                previous_lane, group = lane, parse_lane(lane).group
            policy = options.on_duplicate
            if name in own or name in taken or name in stored:
                mine = own.get(name) or taken.get(name)
                holder, state = (mine, READY) if mine else stored[name]
                if is_held(holder, state, now) and not wants_new_job(
                    holder, None if name in own else state, group, policy, options.idempotency_key or ""
                ):
                    existing[at] = holder.job
                    continue
            until = usual_until if options.key_ttl is None else now + micros(options.key_ttl)
            own[name] = Holder(id, group, until, policy is sharing)
            marks.append(Details(key=name, key_until=until))
        elif options.debounce:
            debounced.append(at)
            continue
        else:
            marks.append(Details())
        new.append(at)
    taken |= own
    for at in debounced:
        if (id := triggers.add(draft, at)) != draft.ids[at]:
            existing[at] = id
    return outcome


def _over_backlog(
    store: Store, caps: BacklogCaps, drafts: Sequence[Draft[JobOptions]], outcomes: Mapping[int, _Outcome]
) -> dict[int, FairlaneError]:
    if not caps.any():
        return {}
    lanes = [
        [lane for at, lane in enumerate(drafts[number].lanes) if at not in outcome.existing]
        for number, outcome in outcomes.items()
    ]
    return {n: full for n, full in zip(outcomes, backlog.refusals(store, caps, lanes), strict=True) if full}


def _changes(
    store: Store, drafts: Sequence[Draft[JobOptions]], outcomes: Mapping[int, _Outcome], now: int
) -> Iterator[Change]:
    for number, (new, marks, _) in outcomes.items():
        if new:
            draft = drafts[number] if len(new) == len(drafts[number].ids) else drafts[number].part(new)
            yield additions(draft, now, store.now(), marks=marks)


def _take(change: Change, records: Mapping[str, Record], taken: Mapping[str, Holder]) -> None:
    """Many keys share a roll, which falls due for them all: that spares the store an index entry for each."""
    version, names = Record.new("").version, sorted(taken)
    is_rolled = len(names) >= _SHORTEST_ROLL
    written = [
        Record(name, version, _encode(holder := taken[name]), None if is_rolled else holder.until)
        for name in names
    ]
    if records:
        for record in written:
            change.swap(records.get(record.key), record)
    else:
        change.create += written
    for first in range(0, len(names) if is_rolled else 0, PAGE):
        roll = names[first : first + PAGE]
        due = min([taken[name].until for name in roll])
        change.create.append(Record.new(f"{_ROLL}/{urandom(12).hex()}", _encode(roll), due))
