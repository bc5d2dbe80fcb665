"""The memory and CPU that a worker uses, together with its executors."""

import time
from collections.abc import Callable
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.1


def peak_megabytes(pid: int, until: Callable[[], bool]) -> float:
    """The highest sum of resident sizes seen, in which shared pages count once for each process."""
    peak = 0.0
    while True:
        done = until()
        peak = max(peak, _total(pid, lambda process: process.memory_info().rss))
        if done:
            return peak / 1e6
        time.sleep(SAMPLE_SECONDS)


def cpu_percent(pid: int, seconds: float) -> float:
    """The share of one core that is used over the next `seconds`."""

    def used() -> float:
        return _total(pid, lambda process: sum(process.cpu_times()[:4]))  # with children that have ended

    before, start = used(), time.monotonic()
    time.sleep(seconds)
    return 100 * max(0, used() - before) / (time.monotonic() - start)


def _total(pid: int, read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    with suppress(psutil.NoSuchProcess):  # the trial reports a dead worker
        worker = psutil.Process(pid)
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += read(process)
    return total
