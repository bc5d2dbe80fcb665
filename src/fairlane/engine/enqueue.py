"""Turns calls into stored jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from uuid_utils import uuid7

from fairlane import context
from fairlane.engine import backlog, keys, staging
from fairlane.engine.controls import BacklogCaps
from fairlane.errors import BacklogFull, InvalidArguments, PayloadTooLarge
from fairlane.model.call import Call, JobOptions
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.state import READY, SCHEDULED
from fairlane.model.stored import Record, StoredJob
from fairlane.store import Store

MOST_JOBS = 5000
MOST_BYTES = 16 * 2**20
"""Past either, one commit would hold the store up, so the jobs are staged in pages."""


class Draft(Struct):
    """Checked and encoded jobs that are to be enqueued together. Making one needs no store."""

    ids: list[bytes]
    options: list[JobOptions]
    lanes: list[str]
    payloads: list[bytes]
    has_order: bool = False

    def is_large(self) -> bool:
        return len(self.ids) > MOST_JOBS or sum(map(len, self.payloads)) > MOST_BYTES


def prepare(calls: Iterable[Call[Any]], max_payload: int) -> Draft:
    context.refuse_while_importing("enqueues a job")
    parent = context.running.get()
    group = parent.group if parent else DEFAULT
    draft = Draft([], [], [], [])
    options = None
    for call in calls:
        if type(call) is not Call:
            raise InvalidArguments(f"enqueue_many takes calls made by task.bind(...), not {call!r}.")
        if call.options is not options:
            options = call.options
            encode = options.codec.encode
            lane = _lane_key(
                options.queue, options.priority, options.group or group, options.task, options.requires
            )
        payload = encode(call.args, call.kwargs)
        if len(payload) > max_payload:
            raise PayloadTooLarge(
                too_large(f"The arguments of {options.task} take", len(payload), max_payload)
            )
        draft.ids.append(uuid7().bytes)
        draft.options.append(options)
        draft.lanes.append(_keyed(draft, lane, call) if options.limits else lane)
        draft.payloads.append(payload)
    return draft


def too_large(subject: str, size: int, limit: int) -> str:
    return (
        f"{subject} {size:,} bytes, over the limit of {limit:,}. Keep the data elsewhere and pass a "
        "reference to it, or raise App(max_payload=...)."
    )


def write(store: Store, caps: BacklogCaps, drafts: Sequence[Draft]) -> list[BacklogFull | None]:
    """Enqueue all of each draft's jobs, or none and say why. Several drafts must be small together."""
    refusals = backlog.refusals(store, caps, [draft.lanes for draft in drafts])
    drafts = [draft for draft, refusal in zip(drafts, refusals, strict=True) if draft.ids and not refusal]
    # Enqueue order between machines needs the store's own reading.
    now = store.clock.sync() if any(draft.has_order for draft in drafts) else store.now()
    if len(drafts) > 1:
        store.apply(Change.merge(_change(draft, now, store.now()) for draft in drafts))
    elif drafts and drafts[0].is_large():
        staging.commit(store, list(_pages(drafts[0], now)))
    elif drafts:
        # The ids are ours alone, so a conflict means that a repeat found the first try applied.
        store.apply(_change(drafts[0], now, now))
    return refusals


def _keyed(draft: Draft, key: str, call: Call[Any]) -> str:
    limits, lane = call.options.limits, _parse_lane(key)
    assert limits
    if call.options.cost is None:
        limits.cost(call.args, call.kwargs)  # so that a bad one is the producer's error
    draft.has_order |= limits.is_ordered
    keys = limits.keys(call.args, call.kwargs, lane.group)
    return replace(lane, keys=keys).key if keys else key


_parse_lane = lru_cache(maxsize=4096)(Lane.parse)


@lru_cache(maxsize=4096)
def _lane_key(queue: str, priority: int, group: str, task: str, requires: tuple[str, ...]) -> str:
    return Lane(queue, priority, group, task, requires).key


def _change(draft: Draft, now: int, turn: int) -> Change:
    """`turn` is the first ready job's rank. It rises from lane to lane, which keeps the draft's order."""
    change = Change()
    previous, previous_lane = None, draft.lanes[0]
    for id, options, lane, payload in zip(draft.ids, draft.options, draft.lanes, draft.payloads, strict=True):
        if lane != previous_lane:
            previous_lane, turn = lane, turn + 1
        if options is not previous:
            previous = options
            due = options.due(now)
            state, at = (SCHEDULED, due) if due is not None and due > now else (READY, now)
            expiry = options.expires or options.task_expires
            details = Details(
                retry=options.retry,
                timeout=options.timeout,
                expires=options.expires.deadline(now) if options.expires else None,
                has_expiry_timer=expiry is not None,
                scheduled_for=due,
                cost=options.cost,
                metadata=options.metadata or {},
            ).encode()
        job = StoredJob(state, at, "", 1, id, lane, turn if state == READY else at, now, details, payload)
        change.add.append(job)
        if expiry:
            change.put.append(Record.new(keys.expiry(id), due=expiry.deadline(now)))
        if draft.has_order:
            change.put += map(Record.new, keys.places_in_order(_parse_lane(lane), job))
    return change


def _pages(draft: Draft, now: int) -> Iterator[Change]:
    start = size = 0
    for end, payload in enumerate(draft.payloads, 1):
        size += len(payload)
        if end - start == MOST_JOBS // 2 or size > MOST_BYTES // 4 or end == len(draft.ids):
            columns = draft.ids, draft.options, draft.lanes, draft.payloads
            page = Draft(*(column[start:end] for column in columns), draft.has_order)  # type: ignore[arg-type, call-arg]
            yield _change(page, now, now + start)
            start, size = end, 0
