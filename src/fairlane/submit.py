"""From calls to job handles: on the caller's thread, through the merger, or in the caller's transaction."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

from fairlane import context
from fairlane.engine import enqueue
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.prepare import check_fits_one_commit, prepare, refuse_options
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption
from fairlane.job import Job
from fairlane.model.call import Call, JobOptions
from fairlane.model.draft import Draft
from fairlane.store import Store
from fairlane.twin import twin

R = TypeVar("R")


def submit(runtime: Runtime, calls: Iterable[Call[R]], connection: Any = None) -> list[Job[R]]:
    draft, connection = _prepare(runtime, calls, connection)
    if connection is None:
        write(runtime, draft)
    else:
        from fairlane.store.joined import within

        within(runtime.store, connection, partial(write, runtime, draft))
    return _handles(runtime, draft)


async def asubmit(runtime: Runtime, call: Call[R]) -> Job[R]:
    import asyncio

    draft, connection = _prepare(runtime, [call], None)
    if connection is not None:
        await _ajoin(runtime, draft, connection)
        return _handles(runtime, draft)[0]
    await runtime.link.merger.submit(draft, asyncio.get_running_loop())
    return Job(runtime, draft.ids[0], call.options.codec, not draft.existing)


async def asubmit_many(runtime: Runtime, calls: Iterable[Call[R]], connection: Any) -> list[Job[R]]:
    draft, connection = await twin(_prepare)(runtime, calls, connection)
    if connection is None:
        await twin(write)(runtime, draft)
    else:
        await _ajoin(runtime, draft, connection)
    return _handles(runtime, draft)


def write(runtime: Runtime, draft: Draft[JobOptions], transaction: Store | None = None) -> None:
    """`transaction` is the store as the caller's connection sees it."""
    link = runtime.link
    # On SQLite, a connection of our own could wait for the lock that the caller holds.
    caps = BacklogCaps(transaction) if transaction and transaction.url.is_sqlite else link.backlog_caps
    if refusal := enqueue.write(transaction or link.store, caps, [draft], may_stage=not transaction)[0]:
        raise refusal


async def _ajoin(runtime: Runtime, draft: Draft[JobOptions], connection: Any) -> None:
    from fairlane.store.joined import awithin

    await awithin(runtime.store, connection, partial(write, runtime, draft))


def _prepare(runtime: Runtime, calls: Iterable[Call[Any]], connection: Any) -> tuple[Draft[JobOptions], Any]:
    context.refuse_while_importing("enqueues a job")
    draft = prepare(calls, runtime.max_payload)
    if connection is None and not draft.has_connection:
        return draft, None
    given = {
        id(each): each
        for each in (connection if o.connection is None else o.connection for o in draft.options)
    }
    if len(given) > 1:
        raise InvalidOption(
            "Jobs that are enqueued together must have one connection. Give it to enqueue_many."
        )
    check_fits_one_commit(draft, "inside a transaction")
    for options in draft.options if draft.has_keys else ():
        refuse_options(options, "inside a transaction", "debounce")
    return draft, next(iter(given.values()), connection)


def _handles(runtime: Runtime, draft: Draft[JobOptions]) -> list[Job[Any]]:
    jobs: list[Job[Any]] = [
        Job(runtime, id, o.codec, True) for id, o in zip(draft.ids, draft.options, strict=True)
    ]
    for at in draft.existing:
        jobs[at].created = False
    return jobs
