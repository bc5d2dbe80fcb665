"""No process gives up, and once the faults stop, work resumes within two leases at the usual latency."""

from statistics import median

_SLOWER, _NOISE = 3, 0.05
"""Latency is usual up to this many times the median before the faults, plus this many seconds."""


def processes(evidence, figures):
    yield from evidence.timeline.surprises


def resumption(evidence, figures):
    plan, timeline, probes = evidence.plan, evidence.timeline, evidence.runs_of_task["probe"]
    deadline, never = timeline.storm_ended + 2 * plan.lease, float("inf")
    usual = median([run.at - run.about for run in probes if run.about < timeline.storm_began] or [0])
    resumed, latencies = {"recovery of dead workers' jobs": timeline.recovered}, {}
    for seat in (f"worker-{number}" for number in range(plan.workers)):
        own = [run for run in probes if run.seat == seat and run.about > timeline.storm_ended]
        resumed[seat] = min((run.at for run in own), default=never)
        latencies[seat] = median([run.at - run.about for run in own if run.about > deadline] or [never])
    figures[f"Seconds until all work had resumed, of {2 * plan.lease} allowed"] = (
        f"{max(resumed.values()) - timeline.storm_ended:.1f}"
    )
    figures["Median latency before, and the worst worker's after"] = (
        f"{usual * 1000:.1f} ms, {max(latencies.values()) * 1000:.1f} ms"
    )
    for what, at in resumed.items():
        if at > deadline:
            yield f"{what} took {at - timeline.storm_ended:.1f} s to resume."
    for seat, latency in latencies.items():
        if latency > _SLOWER * usual + _NOISE:
            yield f"{seat} starts jobs after {latency * 1000:.0f} ms, not the usual {usual * 1000:.0f}."
