"""What the checker works from: the log, the record of the faults, and the store as it was left."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec import Struct, msgpack

from chaos import log
from fairlane.engine.revise import pages
from fairlane.model.details import Details, Run
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.state import STATES

_RECORDS = ("lease", "ledger", "order", "owed", "stop", "ended", "wake", "staging", "batch")


@dataclass
class Timeline:
    faults: list = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)
    storm_began: float = 0
    storm_ended: float = 0
    recovered: float = float("inf")
    """When no dead worker had a lease or a job any more."""
    drained: float = 0
    paused: float = 0
    """When the schedules were, by the wall clock."""


class Stored(Struct, gc=False):
    task: str
    state: str
    history: list[Run]
    result: str | None


class Evidence:
    def __init__(self, plan, timeline, folder, app):
        self.plan, self.timeline = plan, timeline
        store = app._runtime.store
        self.jobs = dict(_stored_jobs(store))
        self.counts = app.jobs.counts()
        self.records = {kind: list(store.list_records(f"{kind}/")) for kind in _RECORDS}

        events = defaultdict(list)
        for event in log.read(folder):
            events[type(event)].append(event)
        self.offered, self.acknowledged = events[log.Offered], events[log.Acknowledged]
        self.spends = events[log.Spent]
        self.runs = {run.run: run for run in sorted(events[log.Ran], key=attrgetter("at"))}
        for sign in events[log.Alive]:
            self.runs[sign.run].last_seen = sign.at
        self.runs_of_job, self.runs_of_task = defaultdict(list), defaultdict(list)
        for run in self.runs.values():
            self.runs_of_job[run.job].append(run)
            self.runs_of_task[run.task].append(run)

    def acknowledgements(self, task):
        return [each for each in self.acknowledged if each.task == task]

    def jobs_by(self, task, subject=attrgetter("about")):
        """The ids of the task's jobs that ran, by what their runs were about."""
        found = defaultdict(set)
        for run in self.runs_of_task[task]:
            found[subject(run)].add(run.job)
        return found


def _stored_jobs(store):
    for page in pages(store, range(len(STATES)), LaneFilter()):
        for job in store.get([job.id for job in page], result=True).values():
            result = msgpack.decode(job.result) if job.result else None
            history = Details.decode(job.details).history
            yield id_text(job.id), Stored(Lane.parse(job.lane).task, STATES[job.state], history, result)
