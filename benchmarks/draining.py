"""Start a worker on a filled store, and time how fast the backlog goes."""

import time
from types import ModuleType

from benchmarks.producing import START_SECONDS
from benchmarks.trial import Trial

SUCCEED_SECONDS = 300


def until_succeeded(trial: Trial, count: int, *worker_options: str) -> dict[str, float]:
    """Fairlane's drain: from the first job's start until the store shows that all have succeeded."""
    with trial.worker(*worker_options):
        end = trial.ask(watch_store, count)
    return {"drain": count / (end - min(trial.stamps.started(count))), "ran": count}


def watch_store(system: ModuleType, count: int) -> float:
    """Runs in the client, which is connected, and leaves the store alone until the last job starts."""
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    deadline = time.monotonic() + SUCCEED_SECONDS
    stamps.wait(count, SUCCEED_SECONDS)
    while (succeeded := system.succeeded()) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Only {succeeded} of {count} jobs succeeded in {SUCCEED_SECONDS} seconds")
        time.sleep(0.001)
    return time.monotonic()


def until_started(trial: Trial, count: int, seconds: float) -> dict[str, float]:
    """A peer's drain: from the first job's start to the last's, cut off after `seconds`."""
    with trial.worker():
        deadline = time.monotonic() + START_SECONDS
        while not trial.stamps.any_started(count):
            trial.check()
            if time.monotonic() > deadline:
                return {"drain": 0, "ran": 0}
            time.sleep(0.1)
        trial.stamps.wait(count, seconds, every=0.05)
        cut_off = time.monotonic()
    starts = [at for at in trial.stamps.started(count) if at <= cut_off]
    # The time up to the cut-off counts, or a peer that ran one batch and stalled would be rated on that
    # burst. It does not count against one that only left a few stragglers.
    end = max(starts) if len(starts) >= 0.99 * count else cut_off
    return {"drain": len(starts) / (end - min(starts)), "ran": len(starts)}
