"""Every acknowledged job has exactly one outcome, and each repeated run is explained by a fault."""

from collections import Counter
from itertools import islice

from fairlane.model.details import MAX_HISTORY

_PLANNED_FAILURES = {"flaky": (2,), "ordered": (0, 1)}


def nothing_lost(evidence, figures):
    acknowledged = {job for each in evidence.acknowledged for job in each.jobs}
    in_workflows = 4 * len(evidence.acknowledgements("workflow"))
    states = Counter(job.state for job in evidence.jobs.values())
    figures["Jobs acknowledged"] = len(acknowledged) + in_workflows
    figures["Jobs stored, with ticks, children and handlers"] = len(evidence.jobs)
    figures["  by state"] = ", ".join(f"{state} {count:,}" for state, count in states.most_common())
    for job in (acknowledged | evidence.runs_of_job.keys()) - evidence.jobs.keys():
        yield f"Job {job} was acknowledged or ran, and is not in the store."
    if states != Counter(evidence.counts):
        yield f"The store counts {evidence.counts}, and holds {states}."


def one_outcome(evidence, figures):
    lost = Counter()
    for id, job in evidence.jobs.items():
        runs = evidence.runs_of_job.get(id, [])
        if problem := _wrong_outcome(job, runs):
            yield f"Job {id} {problem}: {job}, after {runs}."
        lost[job.task] += _error(job) == "WorkerLost" and job.state == "failed"
    figures["at_most_once jobs, and those that failed as lost"] = (
        f"{sum(job.task == 'once' for job in evidence.jobs.values()):,}, {lost.pop('once', 0)}"
    )
    figures["Other jobs that failed as lost"] = lost.total()


def repeats(evidence, figures):
    excuses, repeated = Excuses(evidence), 0
    for id, runs in evidence.runs_of_job.items():
        if not (job := evidence.jobs.get(id)) or (len(runs) == 1 and job.result):
            continue
        # A run that failed or suspended as planned, and was recorded, needs no excuse.
        planned = sum(entry.outcome in ("failed", "suspended") for entry in job.history)
        others = [run for run in runs if run.run != job.result]
        repeated += max(0, len(others) - planned)
        if len(unexplained := [run for run in others if not excuses.cover(run)]) > planned:
            yield f"No fault explains why a run was thrown away: {unexplained}, of {job}."
    sample = list(islice(evidence.runs.values(), 0, None, len(evidence.runs) // 2000 + 1))
    figures["Runs"] = len(evidence.runs)
    figures["  thrown away by a fault"] = repeated
    figures["  share of all for which a fault was at hand"] = (
        f"{sum(map(excuses.cover, sample)) / len(sample):.0%}"
    )


def batches(evidence, figures):
    ran = Counter()
    for task in ("plain", "coroutine", "part"):
        ran.update({batch: len(jobs) for batch, jobs in evidence.jobs_by(task).items()})
    ran.update(
        {batch: len(jobs) for batch, jobs in evidence.jobs_by("join", lambda run: run.about[0]).items()}
    )
    figures["Batches offered, and those never stored"] = (
        f"{len(evidence.offered):,}, {sum(not ran[each.batch] for each in evidence.offered)}"
    )
    for each in evidence.offered:
        if ran[each.batch] not in (0, each.jobs):
            yield f"Of {each}, {ran[each.batch]} ran."


class Excuses:
    def __init__(self, evidence):
        self._faults, self._plan = evidence.timeline.faults, evidence.plan

    def cover(self, run):
        """Its process was killed, or its supervisor cut off for half a lease, within a lease of the run."""
        lease = self._plan.lease
        since, until = run.at - lease, self._able_to_report(run) + lease
        near = [fault for fault in self._faults if fault.began <= until and fault.ended + lease >= since]
        if any(run.worker in fault.killed or run.executor in fault.killed for fault in near):
            return True
        # A call on a connection that was silenced goes on waiting after the fault is over.
        lingers = dict.fromkeys(("drop", "delay"), self._plan.timeout)
        silences = [
            (max(since, fault.began), min(until + lease, fault.ended + lingers.get(fault.kind, 0)))
            for fault in near
            if run.seat in fault.cut_off
        ]
        return sum(max(0, end - start) for start, end in silences) >= lease / 2

    def _able_to_report(self, run):
        """A run whose executor is frozen under it lasts until the thaw."""
        thaws = [
            fault.ended
            for fault in self._faults
            if run.executor in fault.frozen and fault.began <= run.until + self._plan.lease / 4
        ]
        return max([run.until, *thaws])


def _error(job):
    return job.history[-1].error.type if job.history and job.history[-1].error else None


def _wrong_outcome(job, runs):
    outcomes = [entry.outcome for entry in job.history]
    if job.state not in ("succeeded", "failed"):
        return "did not finish"
    if len(runs) > len(outcomes) < MAX_HISTORY:
        return "ran more often than its history says"
    if job.task == "once" and len(runs) > 1:
        return "is at_most_once and began twice"
    if job.state == "failed":
        may_fail_as = {"doomed": "Fail", "spender": "BudgetExceeded"}.get(job.task)
        was_lost = _error(job) == "WorkerLost" and (job.task == "once" or outcomes.count("lost") >= 3)
        is_planned = may_fail_as and _error(job) == may_fail_as and outcomes.count("failed") == 1
        return None if was_lost or is_planned else "failed for no reason of its own"
    if outcomes.count("succeeded") != 1 or outcomes[-1] != "succeeded":
        return "has not exactly one success, at the end"
    if outcomes.count("failed") not in _PLANNED_FAILURES.get(job.task, (0,)):
        return "has gained or lost an attempt"
    if not any(run.run == job.result and job.history[-1].worker.endswith(f":{run.worker}") for run in runs):
        return "has a result that the recorded run did not return"
    return None
