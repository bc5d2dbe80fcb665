"""What the documentation promises, as a small program with no store. It imports nothing of Fairlane.

Each operation is given what the engine answered, and asserts that this was right. Time is in whole steps,
and every duration ends between two steps, so the real time that a test takes changes nothing.
"""

from collections import Counter
from dataclasses import dataclass, field

WAIT, LEASE = 1.5, 2.5
"""`WAIT` is every delay, backoff, snooze, timeout, window and key's life."""
ATTEMPTS, SLOTS, RATE, BUDGET, COST = 2, 2, 2, 35, 10
FINISHED = ("succeeded", "failed", "cancelled")
_GONE = ("gone", False)
"""The second, if the job was deleted during the call."""


@dataclass
class Job:
    task: str
    state: str
    due: float
    key: str | None
    key_until: float
    shares_key: bool | None
    """None if that depends on whether its lapsed key had been cleared when it was retried."""
    attempts: int = 0
    failures: int = 0
    crashes: int = 0
    crashes_alone: int = 0
    result: object = None
    run: int | None = None
    """The one run whose outcome may be recorded."""
    stopping: int | None = None
    """Its cancelled run, until that is known to be over."""
    in_order: bool = True
    signals: list = field(default_factory=list)
    listens_until: float | None = None


@dataclass
class Run:
    job: int
    task: str
    lease: int
    ending: str | None = None
    result: object = None


class Reference:
    def __init__(self, workers):
        self.now = self.used = self.alerts = 0
        self.jobs, self.runs, self.keys, self.starts = {}, {}, {}, []
        self.lease_of = list(range(workers))
        self.leases = dict.fromkeys(self.lease_of, LEASE)
        """The live ones, with when they expire."""
        self.unrecovered, self.in_line = set(), set()

    def view(self):
        jobs = {number: (job.state, job.attempts, job.result) for number, job in self.jobs.items()}
        counts = Counter(job.state for job in self.jobs.values()) + Counter(ready=self.alerts)
        limits = {task: self._holding(task) for task in ("slot", "ordered")}
        limits |= {"rated": self._started(), "spender": (self.used, COST * self._holding("spender"))}
        return {"jobs": jobs, "counts": counts, "limits": limits, "leases": set(self.leases)}

    def enqueue(self, answer, number, task, delayed, key, policy, lasting):
        holder = self._holder(task, key)
        if holder is not None and policy == "RETURN_EXISTING":
            assert answer == holder
        elif holder is not None and not (
            policy == "ALLOW_REUSE"
            or (policy == "ALLOW_REUSE_ON_FAILURE" and self.jobs[holder].state in ("failed", "cancelled"))
        ):
            assert answer == ("duplicate", holder)
        else:
            assert answer in (number, "died")
            state, until = "scheduled" if delayed else "ready", self.now + WAIT * lasting
            self.jobs[number] = Job(task, state, self.now + WAIT, key, until, policy == "ALLOW_REUSE")
            self.keys[task, key] = number

    def cancel(self, answer, number):
        job = self.jobs.get(number)
        assert answer == (job.state not in FINISHED) if job else answer in _GONE
        if answer is True:
            job.stopping = job.stopping if job.run is None else job.run
            self._move(job, "cancelled")

    def delete(self, answer, number):
        assert answer is True if self.jobs.pop(number, None) else answer in _GONE

    def retry(self, answer, number):
        if not (job := self.jobs.get(number)) or job.state not in ("failed", "cancelled"):
            assert answer is False if job else answer in _GONE
            return
        holder = self._holder(job.task, job.key)
        rival = self.jobs[holder] if holder not in (None, number) else None
        shares = rival and rival.shares_key
        if rival and rival.state not in ("failed", "cancelled") and not shares:
            assert answer == ("duplicate", holder) or shares is None
            if answer is not True:
                return
            shares = True
        assert answer is True
        if not shares and holder != number:
            was_own = self.keys.get((job.task, job.key)) == number and job.shares_key is not False
            self.keys[job.task, job.key], job.shares_key = number, None if was_own else False
        job.failures = job.crashes = job.crashes_alone = 0
        job.in_order = False
        self._move(job, "ready" if job.stopping is None else "waiting")

    def signal(self, answer, number, value):
        job = self.jobs.get(number)
        assert answer == ("gone" if not job else "finished" if job.state in FINISHED else True)
        if answer is True:
            job.signals.append((value, self.now))
            if job.state == "waiting" and job.stopping is None:
                job.state = "ready"

    def take(self, answer, worker, task, most, begins):
        lease = self.lease_of[worker]
        ready = [number for number, job in self.jobs.items() if (job.task, job.state) == (task, "ready")]
        if task == "ordered":
            line = [
                n for n, j in self.jobs.items() if j.task == task and j.in_order and j.state not in FINISHED
            ]
            ready = [number for number in sorted(line)[:1] if number in ready]
        if lease not in self.leases:
            assert answer in ("fenced", {})
            return
        room = {
            "slot": SLOTS - self._holding(task),
            "ordered": 1 - self._holding(task),
            "rated": RATE - self._started(),
            "spender": (BUDGET - self.used) // COST - self._holding(task),
        }.get(task, most)
        # Another worker that was turned away keeps a place in a budget's line for a few real seconds.
        kept = len(self.in_line - {lease}) if task == "spender" else 0
        assert min(most, len(ready), room - kept) <= len(answer) <= max(0, min(most, room))
        assert set(answer) <= set(ready)
        if task == "spender" and len(answer) < min(most, len(ready)):
            self.in_line.add(lease)
        for number, index in answer.items():
            self.jobs[number].state, self.jobs[number].run = "running", index
            self.runs[index] = Run(number, task, lease, None if begins else "unstarted")
            self.starts += [self.now] * (task == "rated" and begins)

    def run(self, answer, index, ending, spends):
        run = self.runs[index]
        run.ending, run.result, job = ending, index, self._job_of(index)
        if run.task == "spender":
            charge = max(spends, COST) if ending == "lost" else spends or COST
            # An ended lease's reservation is charged, but its run can still replace that until it is written.
            assert answer - self.used in ([charge] if run.lease in self.leases else [spends, charge - COST])
            self.used = answer
        if run.task == "listener" and job:
            job.listens_until = job.listens_until or self.now + WAIT
            in_time = [value for value, at in job.signals if at < job.listens_until]
            run.result = in_time[0] if in_time else "too late"
            run.ending = ending if in_time or self.now > job.listens_until else "suspended"
            assert (answer == "suspended") == (run.ending == "suspended")

    def settle(self, answer, indexes):
        is_live = self.runs[indexes[0]].lease in self.leases
        assert answer == (None if is_live else "fenced")
        for index in indexes if is_live else ():
            if job := self._job_of(index):
                self._end(job, self.runs[index].ending, self.runs[index].result, alone=False)
            self._stopped([index])

    def renew(self, answer, worker):
        assert answer == (self.lease_of[worker] in self.leases)
        if not answer:
            self.lease_of[worker] = max(self.lease_of) + 1
        self.leases[self.lease_of[worker]] = self.now + LEASE

    def end_leases(self, answer):
        for lease in [lease for lease, expires in self.leases.items() if expires < self.now]:
            self.used += COST * self._holding("spender", lease)
            del self.leases[lease]
            self.unrecovered.add(lease)

    def recover(self, answer):
        while self.unrecovered:
            lease = self.unrecovered.pop()
            indexes = [index for index, run in self.runs.items() if run.lease == lease]
            held = list(filter(None, map(self._job_of, indexes)))
            suspects = [job for job in held if job.crashes >= 2]
            for job in held:
                self._end(job, "lost", None, alone=len(suspects) == 1 and suspects[0] is job)
            self._stopped(indexes)

    def advance(self, answer, steps):
        self.now += steps
        self.in_line.clear()

    def catch_up(self, answer):
        for job in self.jobs.values():
            is_timed = job.state == "scheduled" or (job.state == "waiting" and job.stopping is None)
            if is_timed and job.due < self.now:
                job.state = "ready"
            job.in_order |= job.state == "ready"

    def reset_budget(self, answer):
        self.used = 0

    def clean(self, answer):
        """It must change nothing that can be seen."""

    def deliver_late(self, answer):
        """Nor must this."""

    def _end(self, job, ending, result, alone):
        job.attempts += ending in ("returned", "raised")
        job.failures += ending == "raised"
        job.crashes += ending == "lost"
        job.crashes_alone += ending == "lost" and alone
        job.due, once = self.now + WAIT, job.task == "once"
        if ending == "returned":
            job.result, state = result, "succeeded"
        elif ending == "raised":
            state = "failed" if once or job.failures == ATTEMPTS else "scheduled"
        elif ending == "lost" and (once or job.crashes_alone == 3):
            job.attempts, state = job.attempts + 1, "failed"
        elif ending == "suspended":
            job.due, state = job.listens_until, "ready" if job.signals else "waiting"
        else:
            is_put_off = ending == "snoozed" or (ending == "lost" and job.crashes > 2 and not alone)
            state = "scheduled" if is_put_off else "ready"
        self._move(job, state)

    def _move(self, job, state):
        job.state, job.run = state, None
        self.alerts += state == "failed"

    def _stopped(self, indexes):
        for job in self.jobs.values():
            if job.stopping in indexes:
                job.stopping, job.state = None, "ready" if job.state == "waiting" else job.state

    def _job_of(self, index):
        job = self.jobs.get(self.runs[index].job)
        return job if job and job.run == index else None

    def _holder(self, task, key):
        job = self.jobs.get(number := self.keys.get((task, key))) if key else None
        return number if job and (job.state not in FINISHED or self.now < job.key_until) else None

    def _holding(self, task, lease=None):
        leases = self.leases if lease is None else [lease]
        return sum(run.task == task and not run.ending and run.lease in leases for run in self.runs.values())

    def _started(self):
        return sum(self.now - at < WAIT for at in self.starts)
