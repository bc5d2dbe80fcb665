"""Turns a draft into the change that adds its jobs."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from fairlane.engine import keys
from fairlane.engine.prepare import parse_lane
from fairlane.model.call import JobOptions, JobSettings
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.draft import MOST_BYTES, MOST_JOBS, Draft
from fairlane.model.graph import JOINS, id_at
from fairlane.model.state import READY, SCHEDULED, WAITING
from fairlane.model.stored import Record, StoredJob


def additions(
    draft: Draft[Any], now: int, turn: int, tick: int | None = None, marks: list[Details] | None = None
) -> Change:
    """`turn` is the first ready job's rank. It rises from lane to lane, which keeps the draft's order.

    `tick` is the instant that a schedule makes the jobs for. `marks` are details of each job's own.
    """
    change = _graph_records(draft, now)
    if draft.nodes:
        marks = [Details(node=node) for node in draft.nodes]
    previous, previous_lane = None, draft.lanes[0]
    columns = zip(draft.ids, draft.options, draft.lanes, draft.payloads, marks or repeat(None), strict=False)
    for id, options, lane, payload, mark in columns:
        if lane != previous_lane:
            previous_lane, turn = lane, turn + 1
        if mark or options is not previous:
            previous, due = options, options.due(tick or now)
            state, at = (SCHEDULED, due) if due is not None and due > now else (READY, now)
            if mark and mark.node and mark.node.inputs:
                state, at, due = WAITING, now, options.run_at
            expiry = options.expires or options.task_expires
            details = _fill(mark or Details(), options, tick or due, now).encode()
        job = StoredJob(state, at, "", 1, id, lane, at if state == SCHEDULED else turn, now, details, payload)
        change.add.append(job)
        if expiry:
            change.put.append(Record.new(keys.expiry(id), due=expiry.deadline(now)))
        if draft.has_order:
            change.put += map(Record.new, keys.places_in_order(parse_lane(lane), job))
    return change


def pages(draft: Draft[Any], now: int) -> Iterator[Change]:
    """To be published in this order, in which no job can end before those that wait for it exist."""
    order = list(range(len(draft.ids)))
    if draft.nodes:
        order.sort(key=lambda at: not draft.nodes[at].inputs)
    records = _graph_records(draft, now).create
    for first in range(0, len(records), MOST_JOBS):
        yield Change(create=records[first : first + MOST_JOBS])
    start = size = 0
    for end, at in enumerate(order, 1):
        size += len(draft.payloads[at])
        if end - start == MOST_JOBS // 2 or size > MOST_BYTES // 4 or end == len(order):
            yield additions(draft.part(order[start:end]), now, now + start)
            start, size = end, 0


def _fill(details: Details, options: JobSettings, scheduled_for: int | None, now: int) -> Details:
    details.retry, details.timeout, details.cost = options.retry, options.timeout, options.cost
    details.scheduled_for, details.expected_cost = scheduled_for, options.expected_cost
    if options.expires or options.task_expires:
        details.expires = options.expires.deadline(now) if options.expires else None
        details.has_expiry_timer = True
    if type(options) is JobOptions and options.codec.has_secrets:
        details.has_secrets = True
    if options.metadata:
        details.metadata = options.metadata
    return details


def _graph_records(draft: Draft[Any], now: int) -> Change:
    if not draft.head:
        return Change()
    id, head = draft.ids[0], replace(draft.head, joins=len(draft.joins))
    joins = [
        Record.new(keys.gate(id_at(id, index)), msgpack.encode(join))
        for index, join in enumerate(draft.joins, JOINS)
    ]
    return Change(create=[Record.new(keys.graph(id), msgpack.encode(head), now), *joins])
