"""Checks and encodes calls, which makes a draft of them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace
from uuid_utils import uuid7

from fairlane import context
from fairlane.errors import InvalidArguments, InvalidOption, InvalidWorkflow, PayloadTooLarge
from fairlane.model.call import Call, JobOptions
from fairlane.model.draft import Draft
from fairlane.model.lane import DEFAULT, Lane

MOST_KEYED_JOBS = 100_000
MOST_KEYED_BYTES = 256 * 2**20
"""Keys are judged and taken in one commit, so such jobs cannot be staged."""

parse_lane = lru_cache(maxsize=4096)(Lane.parse)


def prepare(calls: Iterable[Call[Any]], max_payload: int) -> Draft[JobOptions]:
    group = current_group()
    draft: Draft[JobOptions] = Draft([], [], [], [])
    options = None
    for call in calls:
        if type(call) is not Call or call.predecessors:
            raise _not_a_plain_call(call)
        if call.options is not options:
            options = call.options
            encode = options.codec.encode
            lane = lane_key(
                options.queue, options.priority, options.group or group, options.task, options.requires
            )
            draft.has_keys |= _has_key(options)
            draft.has_connection |= options.connection is not None
        payload = encode(call.args, call.kwargs)
        if len(payload) > max_payload:
            raise too_large(f"The arguments of {options.task} take", len(payload), max_payload)
        draft.ids.append(uuid7().bytes)
        draft.options.append(options)
        draft.lanes.append(with_limit_keys(draft, lane, call) if options.limits else lane)
        draft.payloads.append(payload)
    if draft.has_keys:
        check_fits_one_commit(draft, "that has keys")
    return draft


def current_group() -> str:
    """The group of a job that is given none."""
    parent = context.running.get()
    return parent.group if parent else DEFAULT


def too_large(subject: str, size: int, limit: int) -> PayloadTooLarge:
    return PayloadTooLarge(
        f"{subject} {size:,} bytes, over the limit of {limit:,}. Keep the data elsewhere and pass a "
        "reference to it, or raise App(max_payload=...)."
    )


def check_fits_one_commit(draft: Draft[JobOptions], which: str) -> None:
    jobs, size = len(draft.ids), sum(map(len, draft.payloads))
    if jobs > MOST_KEYED_JOBS or size > MOST_KEYED_BYTES:
        raise PayloadTooLarge(
            f"An enqueue {which} may hold {MOST_KEYED_JOBS:,} jobs and {MOST_KEYED_BYTES >> 20} MiB, and "
            f"this one has {jobs:,} jobs of {size >> 20:,} MiB. Send it in parts."
        )


def with_limit_keys(draft: Draft[JobOptions], key: str, call: Call[Any]) -> str:
    """The lane of the draft's last job."""
    limits, lane = call.options.limits, parse_lane(key)
    assert limits
    if call.options.cost is None and limits.reads_arguments:
        # A bad cost is then the producer's error, and a process without the task's code can explain the job.
        draft.options[-1] = replace(call.options, expected_cost=limits.cost(call.args, call.kwargs))
    draft.has_order |= limits.is_ordered
    keys = limits.keys(call.args, call.kwargs, lane.group)
    return replace(lane, keys=keys).key if keys else key


@lru_cache(maxsize=4096)
def lane_key(queue: str, priority: int, group: str, task: str, requires: tuple[str, ...]) -> str:
    return Lane(queue, priority, group, task, requires).key


def refuse_options(options: JobOptions, where: str, *names: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise InvalidOption(f"{name} cannot be used {where}, and {options.task} was given it.")


def _has_key(options: JobOptions) -> bool:
    if options.debounce:
        refuse_options(options, "with debounce", "idempotency_key", "delay", "run_at", "connection")
    if options.idempotency_key:
        return True
    if options.on_duplicate or options.key_ttl is not None:
        refuse_options(options, "without an idempotency_key", "on_duplicate", "key_ttl")
    return options.debounce is not None


def _not_a_plain_call(value: object) -> InvalidArguments:
    if isinstance(value, Call):
        return InvalidWorkflow(f"{value!r} comes after other calls, so it needs enqueue_workflow().")
    return InvalidArguments(f"enqueue_many takes calls made by task.bind(...), not {value!r}.")
