"""Runs an app's lifespans and middleware, whichever of them and of the jobs are async."""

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
            _enter(stack, manager if is_sync else _bridged(manager, on_loop))  # type: ignore[arg-type]
        return stack.pop_all()


def wrapped(task: TaskSpec, middleware: Sequence[Hook], on_loop: OnLoop) -> TaskSpec:
    function = task.function

    def run(*args: Any, **kwargs: Any) -> Any:
        with enter_all(middleware, on_loop):
            value = function(*args, **kwargs)
            return asyncio.run(value) if type(value) is CoroutineType else value

    async def arun(*args: Any, **kwargs: Any) -> Any:
        async with AsyncExitStack() as stack:
            for manager in (hook() for hook in middleware):
                if isinstance(manager, AbstractContextManager):
                    _enter(stack, manager)
                else:
                    await _aenter(stack, manager)
            return await function(*args, **kwargs)

    return replace(task, function=arun if task.is_async else run) if middleware else task


def _enter(stack: ExitStack | AsyncExitStack, manager: AbstractContextManager[Any]) -> None:
    """A hook cannot swallow an exception, be it the job's or another hook's."""

    def leave(*raised: Any) -> None:
        manager.__exit__(*raised)

    manager.__enter__()
    stack.push(leave)


async def _aenter(stack: AsyncExitStack, manager: AbstractAsyncContextManager[Any]) -> None:
    async def leave(*raised: Any) -> None:
        await manager.__aexit__(*raised)

    await manager.__aenter__()
    stack.push_async_exit(leave)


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
