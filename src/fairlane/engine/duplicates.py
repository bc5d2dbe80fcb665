"""Enqueues jobs that have keys. Each key commits with its job, and is judged by that job's real state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import msgpack

from fairlane.engine import backlog, keys
from fairlane.engine.additions import additions
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.debounce import Triggers
from fairlane.engine.prepare import parse_lane
from fairlane.errors import DuplicateJob, FairlaneError
from fairlane.model.call import JobOptions
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details
from fairlane.model.draft import Draft
from fairlane.model.duplicates import OnDuplicate
from fairlane.model.ids import id_text
from fairlane.model.state import READY
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND, micros
from fairlane.rules.duplicates import KEY_TTL, Holder, bars_retry, is_held, wants_new_job
from fairlane.store import Store

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Holder).decode
_DEFAULT_TTL = micros(KEY_TTL)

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
    must_read, refusals = caps.any(), dict[int, FairlaneError]()
    while True:
        if must_read:
            records, holders = _read(store, [name for each in names for name in each if name])
        taken: Holders = {}
        triggers, outcomes = Triggers(store, drafts), {}
        for number, draft in enumerate(drafts):
            try:
                if number not in refusals:
                    outcomes[number] = _judge(draft, names[number], holders, taken, triggers, now)
            except DuplicateJob as duplicate:
                refusals[number] = duplicate
        if full := _over_backlog(store, caps, drafts, outcomes):
            refusals |= full
            continue
        change = Change.merge([*_changes(store, drafts, outcomes, now), triggers.change(now)])
        _take(change, records, taken)
        if not (change.add or change.move) or _applied(store, change):
            break
        must_read, refusals = True, {}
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
        holder, state = holders.get(details.key, (None, None))
        if holder and holder.job != job.id and bars_retry(holder, state, now):
            other = id_text(holder.job) if holder.group == parse_lane(job.lane).group else None
            whose = f"job {other}" if other else "a job of another group"
            message = f"Job {id_text(job.id)} was not retried: its idempotency key has passed to {whose}."
            outcomes[job.id] = DuplicateJob(message, other)
        elif holder and holder.job != job.id and holder.shares:
            outcomes[job.id] = Change()
        else:
            # The new version fences an enqueue that has seen this job as finished.
            value = _encode(Holder(job.id, parse_lane(job.lane).group, details.key_until))
            outcomes[job.id] = Change().swap(
                records.get(details.key), Record.new(details.key, value, details.key_until)
            )
    return outcomes


def drop_free(store: Store) -> Iterator[None]:
    """Delete the keys that are no longer held, yielding after each page."""
    while records := store.due_records(keys.KEY, now := store.now()):
        holders, changes = _holders(store, records), []
        for record in records:
            holder, state = holders[record.key]
            if is_held(holder, state, now):
                # The longer a job has waited, the less often it is asked after.
                again = Record.new(record.key, record.value, now + max(5 * SECOND, now - holder.until))
                changes.append(Change().swap(record, again))
            else:
                changes.append(Change(expect={record.key: record.version}, delete=[record.key]))
        store.commit(changes)
        yield


def _read(store: Store, names: list[str]) -> tuple[dict[str, Record], Holders]:
    records = store.read(names)
    return records, _holders(store, list(records.values()))


def _holders(store: Store, records: Sequence[Record]) -> Holders:
    holders = {record.key: _decode(record.value) for record in records}
    jobs = store.get([holder.job for holder in holders.values()])
    return {key: (each, jobs[each.job].state if each.job in jobs else None) for key, each in holders.items()}


def _judge(
    draft: Draft[JobOptions],
    names: Sequence[str | None],
    stored: Holders,
    taken: Holders,
    triggers: Triggers,
    now: int,
) -> _Outcome:
    """If it raises, `taken` and `triggers` are as they were."""
    outcome, own, debounced = _Outcome([], [], {}), Holders(), []
    for at, (id, options, lane, name) in enumerate(
        zip(draft.ids, draft.options, draft.lanes, names, strict=True)
    ):
        if options.debounce:
            debounced.append(at)
            continue
        mark = Details()
        if name:
            group, policy = parse_lane(lane).group, options.on_duplicate
            if (found := own.get(name) or taken.get(name) or stored.get(name)) and is_held(*found, now):
                holder, state = found[0], None if name in own else found[1]
                if not wants_new_job(holder, state, group, policy, options.idempotency_key or ""):
                    outcome.existing[at] = holder.job
                    continue
            mark.key = name
            mark.key_until = now + (_DEFAULT_TTL if options.key_ttl is None else micros(options.key_ttl))
            own[name] = Holder(id, group, mark.key_until, policy is OnDuplicate.ALLOW_REUSE), READY
        outcome.new.append(at)
        outcome.marks.append(mark)
    taken |= own
    for at in debounced:
        if (id := triggers.add(draft, at)) != draft.ids[at]:
            outcome.existing[at] = id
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


def _take(change: Change, records: Mapping[str, Record], taken: Holders) -> None:
    version = Record.new("").version
    for key, (holder, _) in taken.items():
        change.swap(records.get(key), Record(key, version, _encode(holder), holder.until))


def _applied(store: Store, change: Change) -> bool:
    # A commit whose reply was lost conflicts with itself when it is sent again.
    return store.apply(change) is Verdict.APPLIED or bool(store.get([job.id for job in change.add[:1]]))
