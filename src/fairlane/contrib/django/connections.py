"""Treats a job as Django treats a request: no stale database connection goes in, and none is left behind."""

from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async
from django.db import connections

from fairlane.job_context import current
from fairlane.registry import Registry


def around_job(registry: Registry) -> AbstractContextManager[None] | AbstractAsyncContextManager[None]:
    return _around_async_job() if registry.tasks[current().task].is_async else _around_sync_job()


@contextmanager
def _around_sync_job() -> Iterator[None]:
    _close_stale()
    try:
        yield
    finally:
        _close_stale()


def _close_stale() -> None:
    for connection in connections.all(initialized_only=True):
        connection.queries_log.clear()
        connection.close_if_unusable_or_obsolete()
        if connection.in_atomic_block:  # the job never left it, so the next could not connect again
            del connections[connection.alias]


@asynccontextmanager
async def _around_async_job() -> AsyncIterator[None]:
    """The job's queries get a thread of their own, as a request's do under ASGI. It ends with the job."""
    async with ThreadSensitiveContext() as context:
        try:
            yield
        finally:
            if context in SyncToAsync.context_to_thread_executor:
                await sync_to_async(connections.close_all)()
