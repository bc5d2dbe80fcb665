"""Turns the schedulers' picks into a plan that fills the worker's room, from what jobs have cost so far."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from fairlane.model.attempt import UNSTARTED
from fairlane.model.lane import Lane
from fairlane.registry import TaskSpec
from fairlane.scheduler.directory import Directory, Entry
from fairlane.worker.claims import HORIZON, KINDS, Batch, Room, slot_kind
from fairlane.worker.options import WorkerOptions
from fairlane.worker.pool import Ended

MOST_IN_A_TAKE = 1000
_TURN = 0.002
"""Seconds of very short jobs that a lane gets in one turn, as one job from each lane scatters the writes."""
_SHORTEST = 0.00001
_UNKNOWN = 0.05


class Pace(Struct):
    """How long a task's jobs have lately taken here."""

    seconds: float = _UNKNOWN
    samples: int = 0

    def observe(self, jobs: int, seconds: float) -> None:
        weight = max(0.25, jobs / (jobs + min(self.samples, 20)))
        self.seconds += weight * (max(_SHORTEST, seconds / jobs) - self.seconds)
        self.samples += jobs


class Line(Struct):
    entry: Entry
    batch: Batch
    jobs: int = 0


class Planner:
    """Lives as long as one lease, on the dispatcher's thread."""

    def __init__(self, options: WorkerOptions, tasks: Mapping[str, TaskSpec]) -> None:
        self._serves = options.serves
        self._tasks = tasks
        self._schedulers = [options.policy(options.settings) for _ in KINDS]
        self._kinds = {name: slot_kind(task) for name, task in tasks.items()}
        self._paces = {name: Pace() for name in tasks}
        self._stride = MOST_IN_A_TAKE
        """The most to ask of a lane in one turn, which follows what lanes have turned out to hold."""
        self.directory = Directory(
            lambda lane: self._schedulers[self._kinds[lane.task]] if self._serves.accepts(lane) else None
        )

    def plan(self, rooms: list[Room], now: int) -> list[Line]:
        lines: dict[Lane, Line] = {}
        for kind, (scheduler, room) in enumerate(zip(self._schedulers, rooms, strict=True)):
            left = MOST_IN_A_TAKE
            while left and (lane := scheduler.pick(now)):
                line = lines.get(lane) or Line(self.directory.entry(lane), self._batch(lane, kind))
                pace, batch = self._paces[lane.task], line.batch
                # A few quick jobs do not show that a thousand will be.
                jobs = min(room.fits(batch.load), max(room.free, 4 * pace.samples - line.jobs), left)
                # The pick keeps its turn, so what is queued drains until there is room for it.
                if jobs <= 0:
                    break
                if len(self.directory) > 1:
                    jobs = min(jobs, self._stride, max(1, int(_TURN / batch.estimate)))
                scheduler.charge(lane, jobs, jobs * batch.estimate)
                room.fill(jobs, batch.load)
                lines[lane] = line
                line.jobs += jobs
                left -= jobs
        return list(lines.values())

    def review(self, lines: list[Line], got: Mapping[str, int], heads: Mapping[str, int]) -> None:
        """Correct the schedulers by what a take really found."""
        for line in lines:
            entry, taken = line.entry, got.get(line.entry.key, 0)
            if missing := line.jobs - taken:
                entry.scheduler.charge(entry.lane, -missing, -missing * line.batch.estimate)
        for line in lines:
            key = line.entry.key
            # If nothing came although there are heads, other workers are taking those just now.
            if key in heads and got:
                self.directory.learn(key, heads[key], heads[key])
            else:
                self.directory.forget(key)
        ran_dry = [got.get(line.entry.key, 0) for line in lines if line.entry.key not in heads]
        if 2 * len(ran_dry) > len(lines) > 1:
            self._stride = max(2, 2 * max(ran_dry))
        elif not ran_dry:
            self._stride = min(MOST_IN_A_TAKE, 2 * self._stride)

    def account(self, ended: Ended) -> None:
        """Replace the estimates for these jobs by what they really took."""
        totals: dict[Batch, list[float]] = {}
        for claim, ending in ended:
            if not (total := totals.get(claim.batch)):
                total = totals[claim.batch] = [0, 0, 0.0, 0.0]
            total[ending.kind == UNSTARTED] += 1
            total[2] += ending.seconds
            total[3] += claim.overtime
        for batch, (ran, returned, seconds, overtime) in totals.items():
            charged = (ran + returned) * batch.estimate + overtime
            self.charge(batch, max(seconds, ran * _SHORTEST) - charged, -int(returned))
            if returned:
                self._paces[batch.lane.task] = Pace()
            else:
                self._paces[batch.lane.task].observe(int(ran), seconds)

    def charge(self, batch: Batch, seconds: float, jobs: int = 0) -> None:
        self._schedulers[batch.kind].charge(batch.lane, jobs, seconds)

    def _batch(self, lane: Lane, kind: int) -> Batch:
        task, estimate = self._tasks[lane.task], self._paces[lane.task].seconds
        load = HORIZON if task.policy.at_most_once else min(HORIZON, round(estimate * 1e6))
        return Batch(lane, task, kind, estimate, load)
