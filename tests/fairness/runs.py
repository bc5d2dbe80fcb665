"""Turns the journal into runs of jobs, and measures them."""

from dataclasses import dataclass
from typing import Any

from tests.journal import Event
from tests.waiting import until


@dataclass
class Run:
    event: Event
    start: float
    end: float | None
    """None if it is still going, or was killed."""
    data: dict[str, Any]


def start_workers(fleet, *each_ones_options):
    workers = [fleet.launch(*options) for options in each_ones_options]
    return [worker.wait_until_ready() for worker in workers]


def enqueue(fleet, count, task, *args, **options):
    return fleet.app.enqueue_many([task.using(**options).bind(*args) for _ in range(count)])


def succeeded(fleet, **where):
    return fleet.app.jobs.counts(**where)["succeeded"]


def wait_for_more(fleet, count, **where):
    """Asks the store, as reading a long journal again and again would slow the workers."""
    goal = succeeded(fleet, **where) + count
    until(lambda: succeeded(fleet, **where) >= goal, 60)


def runs(fleet, **wanted):
    """In order of their starts."""
    found, latest = [], {}
    for event in fleet.events():
        if event.what == "start":
            found.append(Run(event, event.data["began"], None, event.data))
            latest[event.job, event.pid] = found[-1]
        elif event.what == "end":
            latest[event.job, event.pid].end = event.at
    return sorted((run for run in found if wanted.items() <= run.data.items()), key=lambda run: run.start)


def started_between(runs, since, until):
    return [run for run in runs if since <= run.start <= until]


def seconds_between(runs, since, until):
    return sum(max(0, min(run.end or until, until) - max(run.start, since)) for run in runs)


def most_at_once(runs):
    """A run that was killed counts at its start only, since nothing says how long it lasted."""
    return max(sum(each.start <= run.start <= (each.end or each.start) for each in runs) for run in runs)


def spans(runs, rate):
    """How long each `rate` + 1 starts in a row took. One shorter than the window has passed the rate."""
    return [later.start - run.start for run, later in zip(runs, runs[rate:], strict=False)]
