"""No process gives up, and once the faults stop, work resumes within two leases at the usual latency."""

from math import inf
from statistics import median

_SLOWER, _NOISE = 3, 0.05
"""Latency is usual up to this many times the median before the faults, plus this many seconds."""


def processes(evidence, figures):
    yield from evidence.timeline.surprises


def resumption(evidence, figures):
    plan, timeline = evidence.plan, evidence.timeline
    resumed = {"recovery of dead workers' jobs": timeline.recovered}
    for seat, probes in _probes_since(evidence, timeline.storm_ended).items():
        resumed[seat] = min((run.at for run in probes), default=inf)
    figures[f"Seconds until all work had resumed, of {2 * plan.lease} allowed"] = (
        f"{max(resumed.values()) - timeline.storm_ended:.1f}"
    )
    for what, at in resumed.items():
        if at > timeline.storm_ended + 2 * plan.lease:
            yield f"{what} took {at - timeline.storm_ended:.1f} s to resume."


def latency(evidence, figures):
    timeline, probes = evidence.timeline, evidence.runs_of_task["probe"]
    usual = median([run.at - run.about for run in probes if run.about < timeline.storm_began] or [0])
    latencies = {
        seat: median([run.at - run.about for run in own] or [inf])
        for seat, own in _probes_since(evidence, timeline.storm_ended + 2 * evidence.plan.lease).items()
    }
    figures["Median latency before, and the worst worker's after"] = (
        f"{usual * 1000:.1f} ms, {max(latencies.values()) * 1000:.1f} ms"
    )
    for seat, after in latencies.items():
        if after > _SLOWER * usual + _NOISE:
            yield f"{seat} starts jobs after {after * 1000:.0f} ms, not the usual {usual * 1000:.0f}."


def _probes_since(evidence, sent):
    seats, probes = (f"worker-{n}" for n in range(evidence.plan.workers)), evidence.runs_of_task["probe"]
    return {seat: [run for run in probes if run.seat == seat and run.about > sent] for seat in seats}
