"""Runs a worker in the foreground, or in the background of a `with` block."""

import asyncio
import signal
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Self

from fairlane.engine.runtime import Runtime
from fairlane.worker.signals import catch_stop_signals
from fairlane.worker.supervisor import Supervisor


def run_in_foreground(runtime: Runtime, arguments: Mapping[str, Any], target: str | None = None) -> None:
    """Returns after SIGINT or SIGTERM, or when a burst is over."""
    supervisor = Supervisor(runtime, arguments, target=target)

    def on_signal() -> None:
        # A handler interrupts its own thread, which may hold the very lock that the request needs.
        threading.Thread(target=supervisor.request_stop, daemon=True).start()

    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = catch_stop_signals(on_signal) if on_main_thread else {}
    try:
        supervisor.start()
        supervisor.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Worker:
    """Entering starts it, and returns once it is taking jobs. Leaving stops it as SIGTERM would.

    Under `async with` and `processes=0`, async jobs run on the caller's event loop.
    """

    def __init__(self, runtime: Runtime, arguments: Mapping[str, Any]) -> None:
        self._runtime = runtime
        self._arguments = arguments

    def __enter__(self) -> Self:
        self._launch(None).result()
        return self

    def __exit__(self, *exception: object) -> None:
        self._supervisor.request_stop()
        try:
            self._stopped.result()
        except KeyboardInterrupt:
            self._supervisor.request_stop()
            self._stopped.result()
            raise

    async def __aenter__(self) -> Self:
        started = self._launch(asyncio.get_running_loop())
        try:
            await asyncio.wrap_future(started)
        except asyncio.CancelledError:
            self._supervisor.request_stop()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._supervisor.request_stop()
        await asyncio.wrap_future(self._stopped)

    def _launch(self, loop: asyncio.AbstractEventLoop | None) -> Future[None]:
        self._supervisor = supervisor = Supervisor(self._runtime, self._arguments, loop=loop)
        started: Future[None] = Future()
        self._stopped: Future[None] = Future()
        stages = (supervisor.start, started), (supervisor.wait, self._stopped)
        for _, future in stages:
            future.set_running_or_notify_cancel()

        def run() -> None:
            for stage, future in stages:
                try:
                    stage()
                except BaseException as error:
                    future.set_exception(error)
                    return
                future.set_result(None)

        threading.Thread(target=run, name="fairlane-supervisor", daemon=True).start()
        return started
