"""Turns calls into stored jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from uuid_utils import uuid7

from fairlane import context
from fairlane.engine import keys, staging
from fairlane.errors import InvalidArguments, PayloadTooLarge
from fairlane.model.call import Call, JobOptions
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.stored import Record, StoredJob
from fairlane.rules.endings import when_due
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

    def is_large(self) -> bool:
        return len(self.ids) > MOST_JOBS or sum(map(len, self.payloads)) > MOST_BYTES


def prepare(calls: Iterable[Call[Any]], max_payload: int) -> Draft:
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
        draft.lanes.append(lane)
        draft.payloads.append(payload)
    return draft


def too_large(subject: str, size: int, limit: int) -> str:
    return (
        f"{subject} {size:,} bytes, over the limit of {limit:,}. Keep the data elsewhere and pass a "
        "reference to it, or raise App(max_payload=...)."
    )


def write(store: Store, draft: Draft) -> None:
    """Enqueue all of the draft's jobs or none."""
    if draft.is_large():
        staging.commit(store, list(_pages(draft, store.now())))
    elif draft.ids:
        # The ids are ours alone, so a conflict means that a repeat found the first try applied.
        store.apply(_change(draft, store.now()))


def write_each(store: Store, drafts: Sequence[Draft]) -> None:
    """Enqueue small drafts in one round trip."""
    now = store.now()
    store.apply(Change.merge(_change(draft, now) for draft in drafts))


@lru_cache(maxsize=4096)
def _lane_key(queue: str, priority: int, group: str, task: str, requires: tuple[str, ...]) -> str:
    return Lane(queue, priority, group, task, requires).key


def _change(draft: Draft, now: int) -> Change:
    change = Change()
    previous = None
    for id, options, lane, payload in zip(draft.ids, draft.options, draft.lanes, draft.payloads, strict=True):
        if options is not previous:
            previous = options
            due = options.due(now)
            state, at, rank = when_due(due or now, now)
            expiry = options.expires or options.task_expires
            details = Details(
                retry=options.retry,
                timeout=options.timeout,
                expires=options.expires.deadline(now) if options.expires else None,
                has_expiry_timer=expiry is not None,
                scheduled_for=due,
                metadata=options.metadata or {},
            ).encode()
        change.add.append(StoredJob(state, at, "", 1, id, lane, rank, now, details, payload))
        if expiry:
            change.put.append(Record.new(keys.expiry(id), due=expiry.deadline(now)))
    return change


def _pages(draft: Draft, now: int) -> Iterator[Change]:
    start = size = 0
    for end, payload in enumerate(draft.payloads, 1):
        size += len(payload)
        if end - start == MOST_JOBS // 2 or size > MOST_BYTES // 4 or end == len(draft.ids):
            part = slice(start, end)
            # A rank for each page lets takes skip the pages that are gone.
            yield _change(
                Draft(draft.ids[part], draft.options[part], draft.lanes[part], draft.payloads[part]), now
            )
            start, size, now = end, 0, now + 1
