"""Runs an app's lifespans and middleware, whichever of them and of the jobs are async."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    contextmanager,
)
from dataclasses import replace
from types import CoroutineType
from typing import Any

from fairlane.registry import Hook, TaskSpec

OnLoop = Callable[[Coroutine[Any, Any, Any]], Any]
"""Runs a coroutine on the jobs' event loop, and waits for it."""


def enter_all(hooks: Sequence[Hook], on_loop: OnLoop) -> ExitStack:
    with ExitStack() as stack:
        for manager in (hook() for hook in hooks):
            is_sync = isinstance(manager, AbstractContextManager)
            stack.enter_context(manager if is_sync else _bridged(manager, on_loop))  # type: ignore[arg-type]
        return stack.pop_all()


def wrapped(task: TaskSpec, middleware: Sequence[Hook], on_loop: OnLoop) -> TaskSpec:
    """Middleware that swallows a job's exception does not make the job succeed."""
    function = task.function

    def run(*args: Any, **kwargs: Any) -> Any:
        with enter_all(middleware, on_loop):
            try:
                value = function(*args, **kwargs)
                return asyncio.run(value) if type(value) is CoroutineType else value
            except BaseException as error:
                swallowed = error
                raise
        raise swallowed

    async def arun(*args: Any, **kwargs: Any) -> Any:
        async with AsyncExitStack() as stack:
            for manager in (hook() for hook in middleware):
                if isinstance(manager, AbstractContextManager):
                    stack.enter_context(manager)
                else:
                    await stack.enter_async_context(manager)
            try:
                return await function(*args, **kwargs)
            except BaseException as error:
                swallowed = error
                raise
        raise swallowed

    return replace(task, function=arun if task.is_async else run) if middleware else task


@contextmanager
def _bridged(manager: AbstractAsyncContextManager[Any], on_loop: OnLoop) -> Iterator[None]:
    """One task enters it and leaves it, as task groups and timeouts need."""
    entered, released = asyncio.Event(), asyncio.Event()
    failure: BaseException | None = None

    async def hold() -> BaseException | None:
        try:
            async with manager:
                entered.set()
                await released.wait()
                if failure:
                    raise failure
        except BaseException as error:  # as a value, since SystemExit would stop the loop
            return error
        finally:
            entered.set()
        return None

    async def enter() -> asyncio.Task[BaseException | None]:
        task = asyncio.create_task(hold())
        await entered.wait()
        return task

    async def leave() -> BaseException | None:
        released.set()
        return await holder

    holder: asyncio.Task[BaseException | None] = on_loop(enter())
    try:
        if not holder.done():
            yield
    except BaseException as error:
        failure = error
    if raised := on_loop(leave()):
        raise raised
