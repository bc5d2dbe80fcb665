"""Catches the signals that ask a process to stop, without deafening the children that its jobs fork."""

import os
import signal
from collections.abc import Callable
from typing import Any


class _Handler:
    def __init__(self, react: Callable[[], object]) -> None:
        self._react = react

    def __call__(self, number: int, frame: object) -> None:
        self._react()


def catch_stop_signals(react: Callable[[], object]) -> dict[signal.Signals, Any]:
    """Returns the handlers that it replaced."""
    return {number: signal.signal(number, _Handler(react)) for number in (signal.SIGINT, signal.SIGTERM)}


def _restore_defaults() -> None:
    # A handler ends at an exec but outlives a fork, and `Process.terminate()` would then do nothing.
    for number, default in ((signal.SIGINT, signal.default_int_handler), (signal.SIGTERM, signal.SIG_DFL)):
        if isinstance(signal.getsignal(number), _Handler):
            signal.signal(number, default)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_defaults)
