"""The tables that several commands show."""

from collections.abc import Sequence

from fairlane.cli.layout import Block, Cell, Marked, Table
from fairlane.cli.wording import ago, brief, span
from fairlane.model.overview import Blocked, Counts, Failures, QueueInfo
from fairlane.model.state import State

QUIET_STATES = ("cancelled", "succeeded", "waiting", "scheduled")


def by_state(counts: Counts) -> dict[str, Cell]:
    return {str(state): counts[state] for state in State}


def switch(paused: bool) -> Cell:
    return Marked("paused", "yellow") if paused else "active"


def queue_row(queue: QueueInfo) -> dict[str, Cell]:
    row = {"queue": queue.name, "status": switch(queue.paused), "workers": queue.workers}
    return {**row, "oldest": span(queue.oldest), **by_state(queue.counts)}


def queue_table(queues: Sequence[QueueInfo]) -> Table:
    return Table([*map(queue_row, queues)], "There are no queues yet.", QUIET_STATES)


def blocked_table(blocked: Blocked, most: int | None = None) -> list[Block]:
    rows: list[dict[str, Cell]] = [
        {
            "jobs": each.jobs,
            "reason": Marked(each.reason, "yellow"),
            "task": each.task,
            "queue": each.queue,
            "groups": brief(", ".join(each.groups), 40) or "all",
            "lifts": ago(each.until),
            "why": each.detail,
        }
        for each in blocked.obstacles[:most]
    ]
    table = Table(rows, "Nothing is blocked.", ("queue", "lifts", "groups"), "why")
    return [table, *["Limits were judged for a sample, and may hold more."] * (not blocked.is_complete)]


def failure_table(failures: Failures, most: int | None = None) -> list[Block]:
    rows: list[dict[str, Cell]] = [
        {
            "jobs": each.jobs,
            "task": each.task,
            "error": Marked(brief(each.error, 60), "red"),
            "latest": ago(each.latest),
            "latest job": each.job_id,
            "message": brief(each.message),
        }
        for each in failures.groups[:most]
    ]
    sample = f"These are {failures.examined:,} of the {failures.total:,} failed jobs."
    table = Table(rows, "No job has failed.", ("latest job", "latest"), "message")
    return [table, *[sample] * (failures.total > failures.examined)]
