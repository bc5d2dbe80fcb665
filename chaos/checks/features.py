"""Keys, ticks, workflows, durable calls, failure handlers and delays each do their thing once."""

from collections import Counter, defaultdict
from itertools import pairwise

from chaos.plan import SCHEDULES, TICK

_CLOCK_ERROR = 0.05


def keys(evidence, figures):
    jobs, created, sent = evidence.jobs_by("keyed"), Counter(), evidence.acknowledgements("keyed")
    for each in sent:
        key, is_new = each.about
        jobs[key].update(each.jobs)
        created[key] += is_new
    figures["Keys, and enqueues that found theirs held"] = f"{len(jobs):,}, {len(sent) - created.total():,}"
    for key, ids in jobs.items():
        if len(ids) > 1 or created[key] > 1:
            yield f"The key {key} made the jobs {ids}, and {created[key]} enqueue(s) were told that they had."


def ticks(evidence, figures):
    jobs, instants = evidence.jobs_by("tick", lambda run: tuple(run.about)), defaultdict(list)
    figures["Ticks"] = len(jobs)
    for (schedule, at), ids in sorted(jobs.items()):
        instants[schedule].append(at)
        if len(ids) > 1:
            yield f"The tick of {schedule} at {at} made the jobs {ids}."
    if len(instants) != SCHEDULES:
        yield f"Only {list(instants)} fired."
    for schedule, each in instants.items():
        gaps = [(a, b) for a, b in pairwise(each) if round(b - a, 3) != TICK]
        if gaps or each[-1] < evidence.timeline.paused - TICK - evidence.plan.lease / 2:
            yield f"{schedule} has no ticks within {gaps}, or after {each[-1]}."


def workflows(evidence, figures):
    parts, joins = evidence.jobs_by("part"), evidence.jobs_by("join", lambda run: run.about[0])
    figures["Workflows, and durable jobs"] = f"{len(joins):,}, {len(evidence.jobs_by('durable')[None]):,}"
    for each in evidence.acknowledgements("workflow"):
        if len(joins[each.about[0]]) != 1:
            yield f"The workflow {each.about} ended in the jobs {joins[each.about[0]]}."
    for run in evidence.runs_of_task["join"]:
        batch, inputs = run.about
        if Counter(inputs) != Counter(evidence.jobs[id].result for id in parts[batch] if id in evidence.jobs):
            yield f"{run} did not get the recorded results of {parts[batch]}."
    # A child is told its parent's id, and what the parent's first step returned.
    children, mourners = defaultdict(list), evidence.jobs_by("mourn")
    for about, ids in evidence.jobs_by("child").items():
        children[about.partition(" ")[0]].append(len(ids))
    for id, job in evidence.jobs.items():
        if job.task == "durable" and job.state == "succeeded" and children[id] != [2]:
            yield f"The durable job {id} gathered {children[id]} children, not two for one step's value."
        if job.task == "doomed" and len(mourners[id]) != 1:
            yield f"The failure of {id} was handled by the jobs {mourners[id]}."


def delays(evidence, figures):
    for run in evidence.runs_of_task["delayed"]:
        if run.at < run.about - _CLOCK_ERROR:
            yield f"{run} began {run.about - run.at:.3f} s early."
