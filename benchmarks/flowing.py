"""What a client process does with workflows and durable jobs, and times. Pass these to `Trial.ask`."""

import time
from types import ModuleType

from benchmarks.producing import START_SECONDS, gaps, pause

PATIENCE_SECONDS = 300
_WARM_UP = 20


def time_sum(system: ModuleType, call: str, count: int) -> float:
    """Seconds for the adapter's `fan_in` or `steps`, which add up the numbers below `count`."""
    run = getattr(system, call)
    run(min(count, _WARM_UP))
    began = time.monotonic()
    _check(run(count), count)
    return time.monotonic() - began


def fill_paused(system: ModuleType, count: int, is_graph: bool) -> tuple[str | None, float]:
    """The workflow's id, if it is one, and the seconds that the enqueue took."""
    pause(system)
    began, flow = time.monotonic(), None
    if is_graph:
        flow = system.app.enqueue_workflow(system.fan(count)).id
    else:
        system.enqueue_many(range(count))
    return flow, time.monotonic() - began


def wait_for_sum(system: ModuleType, flow: str, count: int) -> float:
    _check(system.app.workflow(flow).result(PATIENCE_SECONDS), count)
    return time.monotonic()


def run_chain(system: ModuleType, length: int) -> None:
    call = system.tasks.link.bind(0)
    for _ in range(length - 1):
        call = system.tasks.link.bind(call.output)
    if (reached := system.app.enqueue_workflow(call).result(PATIENCE_SECONDS)) != length:
        raise ValueError(f"A chain of {length} counted to {reached}")


def signal_each(system: ModuleType, count: int) -> list[float]:
    """Seconds from each `signal` call until the suspended job's `receive` has returned."""
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    jobs = [system.tasks.receiver.enqueue() for _ in range(count)]
    deadline = time.monotonic() + START_SECONDS
    while system.app.jobs.counts()["waiting"] < count:
        if time.monotonic() > deadline:
            raise TimeoutError("The jobs did not suspend")
        time.sleep(0.02)
    sent = []
    for number, (job, gap) in enumerate(zip(jobs, gaps(count), strict=True)):
        time.sleep(gap)
        sent.append(time.monotonic())
        job.signal("go", number)
    time.sleep(0.05)
    if not stamps.wait(count, START_SECONDS):
        raise TimeoutError("A job did not resume")
    return [stamps.times[number] - at for number, at in enumerate(sent)]


def follow_stream(system: ModuleType, count: int) -> list[float]:
    """Seconds from each `emit` call until this process has the event."""
    return [time.monotonic() - event.value for event in system.tasks.emitter.enqueue(gaps(count)).stream()]


def _check(total: int, count: int) -> None:
    if total != sum(range(count)):
        raise ValueError(f"The numbers below {count} were added up to {total}")
