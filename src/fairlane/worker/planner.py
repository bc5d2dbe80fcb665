"""Turns the schedulers' picks into a plan that fills the worker's room, from what jobs have cost so far."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from msgspec import Struct

from fairlane.engine.controls import Follower
from fairlane.engine.ledgers import accounts_of
from fairlane.model.attempt import UNSTARTED
from fairlane.model.lane import Lane
from fairlane.registry import TaskSpec
from fairlane.rules.grants import Account
from fairlane.scheduler import Scheduler
from fairlane.scheduler.directory import Directory, Entry
from fairlane.scheduler.gates import Gate, Gates
from fairlane.store.contract import Want
from fairlane.worker.claims import HORIZON, KINDS, Batch, Ended, Room, slot_kind
from fairlane.worker.options import WorkerOptions

MOST_IN_A_TAKE = 1000
_TURN = 0.002
"""Seconds of very short jobs that a lane gets in one turn, as one job from each lane scatters the writes."""
_SHORT_TURN = 50
"""Jobs that are enough for a turn when many lanes wait, whose jobs tend to be stored side by side."""
_EXACT_UP_TO = 128
"""In a plan of no more jobs than this, each job is a turn of its own."""
_FEW_LANES = 32
_SHORTEST = 0.00001
_UNKNOWN = 0.05
_BRIEFLY = 2_000

Ranks = Callable[[Sequence[str], int], Mapping[str, Sequence[int]]]
"""Fetches the ranks of some lanes' first so many jobs."""


class Pace(Struct):
    """How long a task's jobs have lately taken here."""

    seconds: float = _UNKNOWN
    samples: int = 0

    def observe(self, jobs: int, seconds: float) -> None:
        weight = max(0.25, jobs / (jobs + min(self.samples, 20)))
        self.seconds += weight * (max(_SHORTEST, seconds / jobs) - self.seconds)
        self.samples += jobs


class Line(Struct, eq=False):
    entry: Entry
    batch: Batch
    accounts: tuple[Account, ...]
    head: int
    """The lane's rank before any of its jobs were planned."""
    gate: Gate | None = None
    """The gate that put the lane forward."""
    jobs: int = 0
    ranked_for: int = 0
    """How many of them the lane's rank has been moved past."""

    def want(self) -> Want:
        return Want(self.entry.key, self.jobs, self.entry.floor, self.entry.after)


Turn = tuple[Line, int]


class Planner:
    """Lives as long as one lease, on the dispatcher's thread."""

    def __init__(
        self,
        options: WorkerOptions,
        tasks: Mapping[str, TaskSpec],
        controls: Follower,
        spenders: Collection[str],
        can_run: Callable[[str], bool],
    ) -> None:
        self.unkeyed: dict[str, TaskSpec] = {}
        """Lanes whose jobs must first be moved to lanes that have their limits' keys."""
        settings = replace(options.settings, weights=controls.weights)
        self.directory = Directory(self._route, Gates(lambda: options.policy(settings)))
        self._serves, self._tasks, self._controls = options.serves, tasks, controls
        self._spenders, self._can_run = spenders, can_run
        self._schedulers = [options.policy(settings) for _ in KINDS]
        self._kinds = {name: slot_kind(task) for name, task in tasks.items()}
        self._paces = {name: Pace() for name in tasks}
        self._stride = MOST_IN_A_TAKE
        """The most to ask of a lane in one turn, which follows what lanes have turned out to hold."""

    def may_serve(self, lane: Lane) -> bool:
        return self._serves.accepts(lane) and not self._controls.is_paused(lane) and self._can_run(lane.task)

    def plan(self, rooms: list[Room], now: int, ranks: Ranks) -> list[Turn]:
        turns: list[Turn] = []
        for kind, room in enumerate(rooms):
            if room.free > 0 or (room.jobs > 0 and room.time > 0):
                turns += self._fill(kind, room, now, ranks)
        return turns

    def review(self, lines: Collection[Line], got: Mapping[str, int], heads: Mapping[str, int]) -> None:
        """Correct the schedulers by what was really found."""
        for line in lines:
            if missing := line.jobs - got.get(line.entry.key, 0):
                self.charge(line.batch, -missing * line.batch.estimate, -missing)
        for line in lines:
            if (key := line.entry.key) in heads:
                if jobs := got.get(key):
                    line.entry.spacing = max(0, heads[key] - line.head) / jobs
                self.directory.learn(key, heads[key], heads[key] if jobs else line.entry.floor)
            else:
                self.directory.forget(key)
        ran_dry = [got.get(line.entry.key, 0) for line in lines if line.entry.key not in heads]
        if 2 * len(ran_dry) > len(lines) > 1:
            self._stride = max(1, *ran_dry)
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
        self.directory.charge(self._schedulers[batch.kind], batch.lane, jobs, seconds)

    def _route(self, key: str, lane: Lane) -> Scheduler | None:
        if not self.may_serve(lane):
            return None
        task = self._tasks[lane.task]
        if task.limits and task.limits.lacks_keys(lane):
            if len(self.unkeyed) < MOST_IN_A_TAKE:
                self.unkeyed[key] = task
            return None
        return self._schedulers[self._kinds[lane.task]]

    def _fill(self, kind: int, room: Room, now: int, ranks: Ranks) -> list[Turn]:
        scheduler, turns, left = self._schedulers[kind], [], MOST_IN_A_TAKE
        lines: dict[Lane, Line] = {}
        upcoming: Mapping[str, Sequence[int]] | None = None
        while left and (lane := scheduler.pick(now)):
            if not (line := lines.get(lane) or self._line(lane, kind, now)):
                left -= 1
                continue
            entry, batch = line.entry, line.batch
            if line.jobs > line.ranked_for:
                # Only now is it worth guessing the rank of its next job, which may put another lane first.
                line.ranked_for = line.jobs
                entry.rerank(now if entry.spacing is None else line.head + int(line.jobs * entry.spacing))
                continue
            # A few quick jobs do not show that a thousand will be.
            fits = min(
                room.fits(batch.load), max(room.free, 4 * self._paces[lane.task].samples - line.jobs), left
            )
            # The pick keeps its turn, so what is queued drains until there is room for it.
            if fits <= 0:
                break
            if upcoming is None:
                upcoming = self._look_ahead(fits, ranks)
                most = 1 if upcoming else self._longest_turn(min(left, room.fits(batch.load)))
            jobs = fits if len(self.directory) == 1 else min(fits, most, max(1, int(_TURN / batch.estimate)))
            if entry.gate:
                jobs = min(jobs, entry.gate.most_jobs() - line.jobs)
            self.charge(batch, jobs * batch.estimate, jobs)
            room.fill(jobs, batch.load)
            lines[lane] = line
            line.jobs += jobs
            left -= jobs
            turns.append((line, jobs))
            behind = upcoming.get(entry.key)
            if behind is not None and line.jobs < len(behind):
                entry.rerank(behind[line.jobs])
                line.ranked_for = line.jobs
            if (behind is not None and line.jobs >= len(behind)) or (
                entry.gate and line.jobs >= entry.gate.most_jobs()
            ):
                entry.hide()
        for line in lines.values():
            line.entry.show()
        return turns

    def _longest_turn(self, room: int) -> int:
        if room <= _EXACT_UP_TO:
            return 1
        return min(self._stride, max(_SHORT_TURN, room // len(self.directory)))

    def _look_ahead(self, jobs: int, ranks: Ranks) -> Mapping[str, Sequence[int]]:
        """Lanes that compete by rank can only be put in exact order by what is behind their heads."""
        if not (1 < jobs <= _EXACT_UP_TO and 1 < len(self.directory) <= _FEW_LANES):
            return {}
        shown = [entry for entry in self.directory.entries() if entry.shown and not entry.gate]
        rivals = Counter(entry.lane.priority for entry in shown)
        lanes = [entry.key for entry in shown if rivals[entry.lane.priority] > 1]
        return ranks(lanes, jobs + 1) if lanes else {}

    def _line(self, lane: Lane, kind: int, now: int) -> Line | None:
        """None if the lane has been sent to wait instead."""
        entry, task, estimate = (
            self.directory.entry(lane),
            self._tasks[lane.task],
            self._paces[lane.task].seconds,
        )
        load = HORIZON if task.policy.at_most_once else min(HORIZON, round(estimate * 1e6))
        if not task.limits and lane.group not in self._controls.concurrency:
            self.directory.gates.leave(entry)
            return Line(entry, Batch(lane, task, kind, estimate, load), (), entry.rank)

        limits, gates = task.limits.limits if task.limits else (), self.directory.gates
        accounts = accounts_of(lane, limits, self._controls.concurrency.get(lane.group))
        if self.unkeyed and any(limit.ordered for limit in limits):
            # An earlier job may be among those that have no place in their order yet.
            gates.shut(entry, (None, entry.key), (), now + _BRIEFLY, now)
            return None
        others_wait = (
            (gates.get((account.ledger, kind)) for account in accounts) if gates and not entry.gate else ()
        )
        if gate := next(filter(None, others_wait), None):
            gates.join(entry, gate)
            return None
        # What a job may spend beyond its reservation must be known before the next is admitted.
        unreserved = (
            task.limits and task.limits.units and not (task.limits.fixed_cost or task.limits.reads_arguments)
        )
        load = HORIZON if unreserved or task.name in self._spenders else load
        holds_slots = any(account.limit.concurrency for account in accounts)
        batch = Batch(lane, task, kind, estimate, load, holds_slots)
        return Line(entry, batch, accounts, entry.rank, entry.gate)
