"""The real engine on a real store, one operation at a time, as users and a worker's threads would call it."""

import time
from collections import Counter
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from msgspec import msgpack

from fairlane import App, Budget, OnDuplicate, Quota, Retry, Snooze, context, current
from fairlane.engine import bell, duplicates, keys, leases, ledgers
from fairlane.engine.admit import Request, admit
from fairlane.engine.journal import Journal
from fairlane.engine.receipts import Committer
from fairlane.engine.relane import relane
from fairlane.engine.settle import settle
from fairlane.errors import DuplicateJob, JobFinished, JobNotFound, LeaseEnded, SignalTimeout
from fairlane.model.attempt import LOST, SUSPENDED, UNSTARTED, Ending
from fairlane.model.change import Change
from fairlane.model.details import Details, Failure
from fairlane.model.ids import id_text, parse_id
from fairlane.model.lane import Lane
from fairlane.model.state import STATES
from fairlane.store.contract import Want
from fairlane.worker.accountant import Accountant
from fairlane.worker.claims import THREAD, Batch, Claim
from fairlane.worker.executor.running import Runner
from fairlane.worker.keeper import profile_of
from fairlane.worker.options import WorkerOptions
from tests.proofs import clocks
from tests.proofs.reference import ATTEMPTS, BUDGET, COST, LEASE, RATE, SLOTS, WAIT
from tests.proofs.wire import Died, Wire

STEP = 1000
"""Seconds in a step of the reference's time."""
SECONDS = WAIT * STEP
TASKS = {
    "plain": {},
    "once": {"at_most_once": True},
    "listener": {},
    "slot": {"limits": [Quota("slot", concurrency=SLOTS)]},
    "ordered": {"limits": [Quota("ordered", concurrency=1, ordered=True)]},
    "rated": {"limits": [Quota("rated", rate=RATE, window=SECONDS)]},
    "spender": {"limits": [Budget("spender", hard={"n": BUDGET}, period=None)], "cost": {"n": COST}},
}
_ANSWERS = {JobNotFound: "gone", JobFinished: "finished", LeaseEnded: "fenced", Died: "died"}


@dataclass
class Held:
    """A run that a worker holds. To the job, it is the executor."""

    worker: int
    claim: Claim
    accountant: Accountant
    ending: Ending | None = None
    is_settled: bool = False
    kept: Journal | None = None

    def journal(self, job):
        return self.kept

    def spend(self, job, amounts):
        self.accountant.note(self.claim, amounts)
        self.accountant.post([])
        (recorded := Future()).set_result(None)
        return recorded


class Driver:
    def __init__(self, kind, url, namespace, workers):
        self._kind, self.app = kind, App(url, namespace=namespace)
        self._runtime, self._tasks = self.app._runtime, self._declare()
        self._specs, self._store = self._runtime.registry.tasks, self._runtime.store
        self.wire = Wire(self._store.backend, is_local=kind == "sqlite")
        self.held, self.ids = [], {}
        self._ahead, self._script = 0, None
        self._profile = profile_of(self._runtime, WorkerOptions.check(self._runtime.registry, {}))
        self._all_leases = []
        self._leases = [self._acquire() for _ in range(workers)]
        self._commits = [Committer(self._store, lambda outage: False) for _ in range(workers)]

    def do(self, name, *arguments):
        try:
            return getattr(self, name)(*arguments)
        except DuplicateJob as duplicate:
            return "duplicate", self._number(parse_id(duplicate.job_id))
        except tuple(_ANSWERS) as error:
            return _ANSWERS[type(error)]

    def view(self):
        store, jobs = self._store, {}
        for job in store.get(list(self.ids.values()), result=True).values():
            result = msgpack.decode(job.result) if job.result else None
            jobs[self._number(job.id)] = STATES[job.state], Details.decode(job.details).attempts, result
        names = ("slot", "ordered", "rated", "spender")
        accounts = [ledgers.account_of(self._specs[name].limits.limits[0], None) for name in names]
        slot, ordered, rated, spender = ledgers.Books(store, accounts).values()
        spending = spender.ledger.used.get("n", 0), spender.reserved.get("n", 0)
        live = store.read(self._all_leases)
        return {
            "jobs": jobs,
            "counts": +Counter(self.app.jobs.counts()),
            "limits": dict(
                zip(names, (slot.running, ordered.running, rated.in_window, spending), strict=True)
            ),
            "leases": {number for number, lease in enumerate(self._all_leases) if lease in live},
        }

    def enqueue(self, number, task, delayed, key, policy, lasting):
        options = {"delay": SECONDS} if delayed else {}
        if key:
            options |= {
                "idempotency_key": key,
                "on_duplicate": OnDuplicate[policy],
                "key_ttl": SECONDS * lasting,
            }
        try:
            job = self._tasks[task].using(**options).enqueue(number)
        except Died:
            for info in self.app.jobs.list(task=task):
                self._number(parse_id(info.id))
            raise
        assert job.created == (self._number(parse_id(job.id)) == number)
        return self._number(parse_id(job.id))

    def cancel(self, number):
        return self._job(number).cancel()

    def retry(self, number):
        return self._job(number).retry()

    def delete(self, number):
        self._lose_late(lambda change: any(job.id == self.ids[number] for job in change.add))
        return self._job(number).delete()

    def signal(self, number, value):
        return self._job(number).signal("go", value)

    def take(self, worker, task, most, begins):
        """Returns the numbers of the jobs, each with the index of its run."""
        spec, lease = self._specs[task], self._leases[worker]
        lane = self._lane(task, keyed=True)
        if spec.limits:
            request = Request(
                Want(lane.key, most),
                lane,
                spec,
                THREAD,
                ledgers.accounts_of(lane, spec.limits.limits, None),
                None,
            )
            while not admit(self._store, self._commits[worker], lease, [request]):
                pass
            started = request.started
        else:
            started = [
                (job, None) for job in self._store.take(lease, self._store.now(), [Want(lane.key, most)]).jobs
            ]
        taken = {}
        for job, grant in started:
            taken[self._number(job.id)] = len(self.held)
            claim = Claim(job, Batch(lane, spec, THREAD, 0, 0), None, alone=False, grant=grant)
            claim.adopt(Details.decode(job.details))
            accountant = Accountant(self._store, self._commits[worker], lambda *hint: None)
            self.held.append(
                held := Held(worker, claim, accountant, None if begins else Ending(0, UNSTARTED))
            )
            if begins:
                claim.begun = time.monotonic()
                accountant.note(claim)
            accountant.post([] if begins else [(claim, held.ending)])
        return taken

    def run(self, index, ending, spends):
        held, self._script, endings = self.held[index], (index, ending, spends), []
        job = held.claim.assignment(0)
        job.start_by, held.kept = float("inf"), Journal(self._runtime, job)
        runner = Runner(self._specs, 2**20, memoryview(bytearray(8)).cast("d"), endings.append)
        own = copy_context()
        own.run(context.host.set, held)
        own.run(runner.run, job)
        [held.ending] = endings
        if ending == "lost" and held.ending.kind != SUSPENDED:
            held.ending = Ending(0, LOST, held.ending.started, error=Failure("WorkerLost", "It was killed"))
        held.accountant.post([(held.claim, held.ending)])
        if job.task == "spender":
            return self.app.limits.usage("spender").used["n"]
        return "suspended" if held.ending.kind == SUSPENDED else None

    def settle(self, indexes):
        batch = [self.held[index] for index in indexes]
        for held in batch:
            held.is_settled = True
        ended = [(held.claim.job, held.claim.batch.task.policy, held.ending) for held in batch]
        settle(self._store, batch[0].claim.job.lease, "worker", ended)

    def renew(self, worker):
        if not (renewed := leases.renew(self._store, self._leases[worker], self._profile, LEASE * STEP)):
            self._leases[worker] = self._acquire()
        return renewed

    def end_leases(self):
        leases.end_expired(self._store, self._store.now())
        ended = set(self._all_leases) - self._store.read(self._all_leases).keys()
        self._lose_late(
            lambda change: not change.lease and any(r.key in ended for r in change.put + change.create)
        )

    def recover(self):
        leases.recover_ended(self._store)

    def advance(self, steps):
        self._ahead += steps * STEP
        clocks.set_ahead(self._kind, self._store, self._ahead)

    def catch_up(self):
        store = self._store
        store.promote()
        if timers := store.due_records(keys.WAKE, store.now()):
            bell.fire_timers(store, timers)
        relane(store, self._lane("ordered", keyed=False).key, self._specs["ordered"], "worker")

    def reset_budget(self):
        self.app.limits.reset("spender")

    def clean(self):
        for chore in (ledgers.drop_idle, duplicates.drop_free):
            for _ in chore(self._store):
                pass
        self._store.tidy()

    def deliver_late(self):
        while self.wire.late:
            self.wire.late.pop()[1]()

    def _declare(self):
        def body(number: int):
            ctx, (result, ending, spends) = current(), self._script
            if ctx.task == "spender" and spends:
                ctx.spend(n=spends)
            if ctx.task == "listener":
                try:
                    result = ctx.receive("go", timeout=SECONDS)
                except SignalTimeout:
                    result = "too late"
            if ending in ("raised", "snoozed"):
                raise OSError() if ending == "raised" else Snooze(SECONDS)
            return result

        retry = Retry(attempts=ATTEMPTS, backoff=SECONDS, max_backoff=SECONDS)
        task = partial(self.app.task, body, on_failure=self.app.task(lambda job_id: None, name="alert"))
        return {
            name: task(name=name, **options, **({} if name == "once" else {"retry": retry}))
            for name, options in TASKS.items()
        }

    def _acquire(self):
        self._all_leases.append(leases.acquire(self._store, self._profile, LEASE * STEP))
        return self._all_leases[-1]

    def _lane(self, task, *, keyed):
        limits = self._specs[task].limits
        return Lane(
            "default", 0, "default", task, (), limits.keys((), {}, "default") if limits and keyed else ()
        )

    def _job(self, number):
        return self.app.job(id_text(self.ids[number]))

    def _number(self, id):
        """A job's number is its argument."""
        if id not in self.ids.values():
            job = self._store.get([id], payload=True)[id]
            self.ids[msgpack.decode(job.payload)[0]] = id
        return next(number for number, each in self.ids.items() if each == id)

    def _lose_late(self, creates_it):
        """A deleted job or an ended lease leaves no trace, so a late copy of its creation revives it."""
        self.wire.late = [
            (arguments, deliver)
            for arguments, deliver in self.wire.late
            if not (isinstance(arguments[0], Change) and creates_it(arguments[0]))
        ]
