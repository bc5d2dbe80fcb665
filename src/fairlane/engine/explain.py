"""Says why jobs are not running, by the same rules that hold them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from fairlane.engine import controls, keys, leases
from fairlane.engine.admit import cost_of
from fairlane.engine.ledgers import Books, accounts_of
from fairlane.engine.orders import first_in_order, out_of_turn
from fairlane.model.details import NEVER, Details
from fairlane.model.explanation import Explanation, LaneInfo, Reason
from fairlane.model.graph import size_of
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.limits import Amounts, Limit
from fairlane.model.state import READY, SCHEDULED, STATES, WAITING
from fairlane.model.stored import StoredJob
from fairlane.model.time import to_datetime
from fairlane.registry import Registry
from fairlane.rules.limits import Denial
from fairlane.store import Store


def explain_jobs(store: Store, registry: Registry, jobs: Sequence[StoredJob]) -> list[Explanation]:
    now = store.now()
    due = [job for job in jobs if job.state == READY or (job.state == SCHEDULED and job.at <= now)]
    reasons = _Obstacles(store, registry, due).by_job() if due else {}
    return [reasons.get(job.id) or _by_state(job) for job in jobs]


def explain_lanes(store: Store, registry: Registry, wanted: LaneFilter) -> Iterator[list[LaneInfo]]:
    for heads in store.lanes(READY, wanted):
        if jobs := store.find(READY, [key for key, _ in heads], each=1):
            lanes = [Lane.parse(job.lane) for job in jobs]
            yield [
                LaneInfo(
                    lane.queue, lane.priority, lane.group, lane.task, frozenset(lane.requires), explanation
                )
                for lane, explanation in zip(lanes, explain_jobs(store, registry, jobs), strict=True)
            ]


def _by_state(job: StoredJob) -> Explanation:
    details = Details.decode(job.details)
    if job.state == SCHEDULED:
        if details.wait:
            return Explanation(Reason.SCHEDULED, f'It sleeps at "{details.wait.name}".', to_datetime(job.at))
        waits = "to retry" if details.history and details.history[-1].outcome == "failed" else "to run"
        return Explanation(Reason.SCHEDULED, f"It is scheduled {waits} later.", to_datetime(job.at))
    if job.state == WAITING:
        return _awaited(details)
    return Explanation(None, f"It is {STATES[job.state]}.")


def _awaited(details: Details) -> Explanation:
    wait, node = details.wait, details.node
    if wait and wait.kind == "receive":
        until = to_datetime(wait.until) if wait.until else None
        return Explanation(Reason.SIGNAL, f'It waits for the signal "{wait.name}".', until)
    if wait:
        awaited = f'the jobs that it gathers at "{wait.name}"'
    elif node and node.inputs:
        awaited = "its workflow to fail" if node.is_cleanup else f"its {size_of(node.inputs):,} input(s)"
    elif details.debounce and not details.history:
        awaited = "the earlier job with its debounce key"
    else:
        awaited = "its cancelled attempt to stop"
    return Explanation(Reason.DEPENDENCIES, f"It waits for {awaited}.")


class _Obstacles:
    """Reads at once all that could hold these jobs."""

    def __init__(self, store: Store, registry: Registry, jobs: Sequence[StoredJob]) -> None:
        self._store, self._registry, self._jobs = store, registry, jobs
        self._lanes = lanes = {job.lane: Lane.parse(job.lane) for job in jobs}
        self._workers = leases.live_profiles(store)
        self._controls = {
            "queue": controls.read(store, "queue", {lane.queue for lane in lanes.values()}),
            "task": controls.read(store, "task", {lane.task for lane in lanes.values()}),
            "group": controls.read(store, "group", {lane.group for lane in lanes.values()}),
        }
        self._accounts = {
            key: accounts_of(lane, self._terms(lane.task)[0], self._controls["group"][lane.group].concurrency)
            for key, lane in lanes.items()
        }
        self._books = Books(store, (account for each in self._accounts.values() for account in each))
        self._turns = first_in_order(store, list(lanes.values()))
        costed = [key for key, accounts in self._accounts.items() if any(a.limit.units for a in accounts)]
        self._heads = {job.lane: job for job in store.find(READY, costed, each=1)} if costed else {}

    def by_job(self) -> dict[bytes, Explanation]:
        return {
            job.id: self._paused(job) or self._limited(job) or self._behind(job) or self._queued(job)
            for job in self._jobs
        }

    def _terms(self, task: str) -> tuple[tuple[Limit, ...], Amounts]:
        """A task's limits and fixed cost follow the workers' code; this process's stands in if none is up."""
        for worker in self._workers:
            if task in (worker.serves.tasks or ()):
                return worker.limits.get(task, ((), {}))
        limits = self._registry.tasks[task].limits if task in self._registry.tasks else None
        return (limits.limits, limits.fixed_cost) if limits else ((), {})

    def _paused(self, job: StoredJob) -> Explanation | None:
        pause = controls.pause_of(
            self._lanes[job.lane], lambda scope, name: self._controls[scope][name].paused
        )
        return Explanation(Reason.PAUSED, f'The {pause[0]} "{pause[1]}" is paused.') if pause else None

    def _limited(self, job: StoredJob) -> Explanation | None:
        denials: list[tuple[Denial, Reason]] = []
        for prefix, quota in keys.orders_of(self._lanes[job.lane]):
            if (first := self._turns.get(prefix)) and first.id != job.id:
                denials.append((out_of_turn(first, quota), Reason.QUOTA))
        cost = self._cost(job) if self._accounts[job.lane] else {}
        for book in (self._books[account.ledger] for account in self._accounts[job.lane]):
            if denial := book.check(cost, book.waiter_for(cost)):
                denials.append((denial, Reason.BUDGET if book.limit.is_budget else Reason.QUOTA))
        if not denials:
            return None
        denial, reason = max(denials, key=lambda each: each[0].until or 0)
        return Explanation(
            reason, denial.detail, None if denial.until in (None, NEVER) else to_datetime(denial.until or 0)
        )

    def _behind(self, job: StoredJob) -> Explanation | None:
        """A job that would fit still waits for a costlier one at the head of its lane."""
        head = self._heads.get(job.lane)
        if not head or head.id == job.id or not (why := self._limited(head)):
            return None
        return replace(why, detail=f"It is behind job {id_text(head.id)}, which waits: {why.detail}")

    def _cost(self, job: StoredJob) -> Amounts:
        details, name = Details.decode(job.details), self._lanes[job.lane].task
        task = self._registry.tasks.get(name)
        if details.cost is None and task and task.limits and task.limits.reads_arguments:
            with suppress(Exception):  # a worker will fail the job, and say why
                return cost_of(task, self._store.get([job.id], payload=True)[job.id], details)
        return (details.expected_cost or self._terms(name)[1]) if details.cost is None else details.cost

    def _queued(self, job: StoredJob) -> Explanation:
        lane = self._lanes[job.lane]
        if able := sum(worker.serves.accepts(lane) for worker in self._workers):
            return Explanation(Reason.QUEUED, f"It waits for its turn on one of {able} worker(s).")
        needs = f" and has {', '.join(lane.requires)}" if lane.requires else ""
        where = f'on queue "{lane.queue}" for group "{lane.group}"'
        detail = f'No live worker serves the task "{lane.task}" {where}{needs}.'
        return Explanation(Reason.NO_WORKER, detail)
