"""Requests that a worker stop, and the waits that a second request cuts short."""

import threading
import time
from collections.abc import Callable


class Stopping:
    def __init__(self) -> None:
        self.alarm = threading.Event()
        """Set by a request, and also by a failure or the end of a burst."""
        self.requests = 0

    def request(self) -> None:
        self.requests += 1
        self.alarm.set()

    def is_hurried(self) -> bool:
        return self.requests > 1

    def linger(self, is_over: Callable[[], bool], until: float, least: float = 0) -> None:
        """Wait for something. A second request cuts the wait to `least` seconds."""
        began, pause = time.monotonic(), 0.001
        while (
            not is_over()
            and (now := time.monotonic()) < until
            and not (self.is_hurried() and now >= began + least)
        ):
            time.sleep(pause)
            pause = min(2 * pause, 0.02)
