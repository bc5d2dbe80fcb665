"""From calls to job handles: on the caller's thread, through the merger, or in the caller's transaction."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any
lazy import asyncio

from fairlane import context
from fairlane.engine import enqueue
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.hosted import HostedRuntime
from fairlane.engine.prepare import check_fits_one_commit, prepare, refuse_options
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption
from fairlane.job import Job
from fairlane.model.call import Call, JobOptions
from fairlane.model.draft import Draft
from fairlane.store import Store
from fairlane.twin import twin
lazy from fairlane.store.joined import awithin, within


def submit[R](runtime: Runtime, calls: Iterable[Call[R]], connection: Any = None) -> list[Job[R]]:
    draft, connection = _prepare(runtime, calls, connection)
    return write(runtime, draft, connection)


async def asubmit[R](runtime: Runtime, call: Call[R]) -> Job[R]:
    draft, connection = _prepare(runtime, [call], None)
    with runtime.enqueueing(draft):
        if connection is not None:
            return (await _ajoin(runtime, draft, connection))[0]
        if isinstance(runtime, HostedRuntime) and (jobs := await runtime.to_async(runtime.enlist)(draft)):
            return jobs[0]
        await runtime.link.merger.submit(draft, asyncio.get_running_loop())
    return Job(runtime, draft.ids[0], call.options.codec, not draft.existing)


async def asubmit_many[R](runtime: Runtime, calls: Iterable[Call[R]], connection: Any) -> list[Job[R]]:
    draft, connection = await off_the_loop(runtime, _prepare)(runtime, calls, connection)
    with runtime.enqueueing(draft):
        if connection is None:
            return await off_the_loop(runtime, _write)(runtime, draft, None)
        return await _ajoin(runtime, draft, connection)


def off_the_loop[**P, R](runtime: Runtime, function: Callable[P, R]) -> Callable[P, Awaitable[R]]:
    """The twin of a call that must see the transaction that a framework has open."""
    return runtime.to_async(function) if isinstance(runtime, HostedRuntime) else twin(function)


def write(runtime: Runtime, draft: Draft[JobOptions], connection: Any = None) -> list[Job[Any]]:
    with runtime.enqueueing(draft):
        return _write(runtime, draft, connection)


def join(runtime: Runtime, draft: Draft[JobOptions], connection: Any) -> list[Job[Any]]:
    check_fits_one_commit(draft, "inside a transaction")
    within(runtime.store, connection, partial(_store, runtime, draft))
    return handles(runtime, draft)


def caps_for(runtime: Runtime, transaction: Store | None) -> BacklogCaps:
    # On SQLite, a connection of our own could wait for the lock that the caller holds.
    return (
        BacklogCaps(transaction) if transaction and transaction.url.is_sqlite else runtime.link.backlog_caps
    )


def _write(runtime: Runtime, draft: Draft[JobOptions], connection: Any) -> list[Job[Any]]:
    if connection is not None:
        return join(runtime, draft, connection)
    if isinstance(runtime, HostedRuntime) and (jobs := runtime.enlist(draft)):
        return jobs
    _store(runtime, draft)
    return handles(runtime, draft)


def _store(runtime: Runtime, draft: Draft[JobOptions], transaction: Store | None = None) -> None:
    """`transaction` is the store as the caller's connection sees it."""
    store, caps = transaction or runtime.store, caps_for(runtime, transaction)
    if refusal := enqueue.write(store, caps, [draft], may_stage=not transaction)[0]:
        raise refusal


async def _ajoin(runtime: Runtime, draft: Draft[JobOptions], connection: Any) -> list[Job[Any]]:
    check_fits_one_commit(draft, "inside a transaction")
    await awithin(runtime.store, connection, partial(_store, runtime, draft))
    return handles(runtime, draft)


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
    for options in draft.options if draft.has_keys else ():
        refuse_options(options, "inside a transaction", "debounce")
    return draft, next(iter(given.values()), connection)


def handles(runtime: Runtime, draft: Draft[JobOptions]) -> list[Job[Any]]:
    jobs: list[Job[Any]] = [
        Job(runtime, id, o.codec, True) for id, o in zip(draft.ids, draft.options, strict=True)
    ]
    for at in draft.existing:
        jobs[at].created = False
    return jobs
