"""Runs the engine on a thread, while the caller's own task runs each statement that it asks for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from queue import SimpleQueue

from fairlane.store.joined.transaction import AsyncTransaction, Driven, Parameters, Reply, Transaction


class _Abandoned(Exception):
    """Unwinds the thread when its task is cancelled or gone."""


async def relay(transaction: AsyncTransaction, threads: Executor, run: Callable[[Transaction], None]) -> None:
    """If cancelled, it first lets the thread undo a half-made write. Nothing uses the connection later."""
    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[tuple[str, Parameters] | None] = asyncio.Queue()
    replies: SimpleQueue[Reply | Exception] = SimpleQueue()
    gone = False

    def execute(statement: str, parameters: Parameters) -> Reply:
        if gone:
            raise _Abandoned
        loop.call_soon_threadsafe(requests.put_nowait, (statement, parameters))
        if isinstance(reply := replies.get(), Exception):
            raise reply
        return reply

    def end(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(requests.put_nowait, None)

    work = threads.submit(
        run, Driven(transaction.dialect, execute, transaction.session, transaction.numbers_parameters)
    )
    work.add_done_callback(end)
    cancelled: asyncio.CancelledError | None = None
    must_tell = False
    try:
        while True:
            try:
                request = await requests.get()
            except asyncio.CancelledError as error:
                cancelled, must_tell = error, not cancelled or must_tell
                continue
            if request is None:
                break
            try:
                if must_tell:
                    must_tell = False
                    raise _Abandoned
                replies.put(await transaction.execute(*request))
            except asyncio.CancelledError as error:
                cancelled = error
                replies.put(_Abandoned())
            except Exception as error:
                replies.put(error)
    finally:
        gone = True
        replies.put(_Abandoned())
    if cancelled:
        raise cancelled
    work.result()
