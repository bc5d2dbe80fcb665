"""The state machine: does each operation to the engine and to the reference, and compares all that shows."""

import uuid
from copy import deepcopy

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.proofs.driver import TASKS, Driver
from tests.proofs.reference import Reference

WORKERS = 2
_MISHAPS = st.sampled_from([None, "reply lost", "sent twice", "reply lost", "request lost"])
_ONE_COMMIT = ("enqueue", "cancel", "retry", "signal", "delete", "take", "settle", "renew")
_ODDS = {
    "enqueue": 8,
    "take": 12,
    "run": 14,
    "settle": 12,
    "cancel": 3,
    "retry": 5,
    "signal": 3,
    "delete": 1,
    "advance": 4,
    "catch_up": 5,
    "renew": 4,
    "end_leases": 3,
    "recover": 3,
    "reset_budget": 1,
    "clean": 1,
    "deliver_late": 4,
}


class Machine(RuleBasedStateMachine):
    """Operations are drawn from those that make sense in the reference's state, so that sequences go deep."""

    def __init__(self, kind, url):
        super().__init__()
        self.driver = Driver(kind, url, f"model_{uuid.uuid4().hex[:12]}", WORKERS)
        self.reference = Reference(WORKERS)
        self._enqueues = 0

    def teardown(self):
        self.driver.app.close()

    @initialize(
        tasks=st.lists(st.sampled_from(list(TASKS)), min_size=1, max_size=2),
        keyed=st.booleans(),
        dice=st.randoms(use_true_random=True),
    )
    def choose_tasks(self, tasks, keyed, dice):
        self._dice = dice
        self._tasks, self._keys = tasks, ["a", "a", "b", None] if keyed else [None]

    @rule(mishap=_MISHAPS)
    def operate(self, mishap):
        for _ in range(4):
            self._check([self._do(self._draw(_ODDS), mishap)])

    @rule()
    def die_after_one_write(self):
        self._check([self._do(self._draw(["enqueue"]), "died")])

    @rule(mishap=_MISHAPS, when=st.sampled_from(["before", "after"]))
    def race(self, mishap, when):
        """A second operation runs within the first. The outcome must be that of one order or the other."""
        first, second, done = self._draw(_ONE_COMMIT), self._draw(_ODDS), []
        if first[0] == "settle":
            first = ("settle", first[1][:1])
        if self._can_overlap(first, second):
            setattr(self.driver.wire, when, lambda: done.append(self._do(second, None)))
        done.append(self._do(first, mishap))
        setattr(self.driver.wire, when, None)
        self._check(done, done[::-1])

    def _can_overlap(self, first, second):
        """One thread of a worker does one thing at a time, and nothing takes as long as a step."""
        if first[0] in ("take", "renew") and second[0] in ("take", "renew"):
            return first[1] != second[1]
        if first[0] == "take" and second[0] == "run":
            return first[1] != self.driver.held[second[1]].worker
        return second[0] != "advance" and (first[0], second[0]) != ("settle", "settle")

    def _do(self, operation, mishap):
        self.driver.wire.mishap = mishap
        answer = self.driver.do(*operation)
        self.driver.wire.mishap = None
        return operation, answer

    def _check(self, *orders):
        note(" within ".join(f"{operation} -> {answer!r}" for operation, answer in orders[0]))
        seen = self.driver.view()
        for order in orders:
            reference = self.reference if order is orders[-1] else deepcopy(self.reference)
            try:
                for (name, *arguments), answer in order:
                    getattr(reference, name)(answer, *arguments)
                assert seen == reference.view(), f"\n{seen} is not\n{reference.view()}"
            except AssertionError:
                if order is orders[-1]:
                    raise
            else:
                self.reference = reference
                return

    def _draw(self, names):
        while True:
            [name] = self._dice.choices(list(names), [_ODDS[name] for name in names])
            if (arguments := self._arguments(name)) is not None:
                return name, *arguments

    def _arguments(self, name):
        dice = self._dice
        task, worker, held = (
            dice.choice(self._tasks),
            dice.randrange(WORKERS),
            list(enumerate(self.driver.held)),
        )
        if name == "enqueue":
            self._enqueues += 1
            policy = dice.choice(["RETURN_EXISTING", "ALLOW_REUSE", "ALLOW_REUSE_ON_FAILURE", "NO_REUSE"])
            return (
                self._enqueues,
                task,
                dice.random() < 0.2,
                dice.choice(self._keys),
                policy,
                dice.random() < 0.5,
            )
        if name in ("cancel", "retry", "signal", "delete"):
            apt = ("failed", "cancelled") if name == "retry" else ("running", "waiting")
            jobs = self.reference.jobs
            if not jobs:
                return None
            [number] = dice.choices(list(jobs), [8 if job.state in apt else 1 for job in jobs.values()])
            return (number, f"signal {dice.randrange(1000)}") if name == "signal" else (number,)
        if name == "take":
            return worker, task, dice.randint(1, 3), dice.random() < 0.9
        if name == "run":
            unrun = [index for index, each in held if not each.ending]
            ending = dice.choice(["returned", "raised", "raised", "snoozed", "lost"])
            return (dice.choice(unrun), ending, dice.choice([0, 4, 15])) if unrun else None
        if name == "settle":
            ran = {index: each.claim.job.lease for index, each in held if each.ending and not each.is_settled}
            lease = dice.choice(list(ran.values())) if ran else None
            return ([index for index in ran if ran[index] == lease],) if ran else None
        return {"renew": (worker,), "advance": (dice.randint(1, 2),)}.get(name, ())
