"""The memory and CPU that a worker uses, together with its executors."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.1
QUIET_PERCENT = 10
QUIET_SECONDS = 1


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
    before, start = cpu_seconds(pid), time.monotonic()
    time.sleep(seconds)
    return 100 * max(0, cpu_seconds(pid) - before) / (time.monotonic() - start)


def settle(pids: Sequence[int], seconds: float) -> float:
    """Wait for a second in which every worker is quiet. Returns when it began, or infinity if none came."""
    deadline = time.monotonic() + seconds
    while (start := time.monotonic()) < deadline:
        before = {pid: cpu_seconds(pid) for pid in pids}
        time.sleep(QUIET_SECONDS)
        if all(100 * (cpu_seconds(pid) - before[pid]) / QUIET_SECONDS < QUIET_PERCENT for pid in pids):
            return start
    return math.inf


def cpu_seconds(pid: int) -> float:
    return _total(pid, lambda process: sum(process.cpu_times()[:4]))  # with children that have ended


def own_cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def _total(pid: int, read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    with suppress(psutil.NoSuchProcess):  # the trial reports a dead worker
        worker = psutil.Process(pid)
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += read(process)
    return total
