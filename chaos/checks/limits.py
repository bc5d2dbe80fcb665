"""No quota, order or budget is broken, and no slot or reservation is left behind."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from msgspec import msgpack

from chaos.plan import COST, RATE, SLOTS, WALLET, WINDOW
from fairlane.model.ledger import Ledger

_LAG = 0.25
"""Seconds that a busy machine may put between a job's start and its first line."""


def concurrency(evidence, figures):
    spans = _spans(evidence, "slot")
    edges = sorted([(start, 1) for _, start, _ in spans] + [(end + 1e-9, -1) for _, _, end in spans])
    levels = list(accumulate(step for _, step in edges))
    figures[f"Most at once under a concurrency of {SLOTS}"] = (
        f"{max(levels, default=0)}, of {len(spans):,} runs"
    )
    for (at, step), level in zip(edges, levels, strict=True):
        if level > SLOTS and step > 0:
            yield f"{level} ran at once: {[run for run, start, end in spans if start <= at <= end]}."


def rate(evidence, figures):
    starts = [start for _, start, _ in _spans(evidence, "rated")]
    counts = [bisect_left(starts, at + WINDOW - _LAG) - first for first, at in enumerate(starts)]
    figures[f"Most starts in {WINDOW - _LAG} s under a rate of {RATE} in {WINDOW} s"] = (
        f"{max(counts, default=0)}, of {len(starts):,} runs"
    )
    for at, count in zip(starts, counts, strict=True):
        if count > RATE:
            yield f"{count} started in the window from {at:.3f}."


def order(evidence, figures):
    """An enqueue that was not acknowledged may have landed late, so it has no place in the order."""
    acknowledged = {job for each in evidence.acknowledgements("ordered") for job in each.jobs}
    lines = defaultdict(list)
    for run, _, end in _spans(evidence, "ordered"):
        lines[run.about[0]].append((run, end))
    figures["Ordered jobs"] = len(acknowledged)
    for line in lines.values():
        for (earlier, end), (later, _) in pairwise(line):
            if later.at < end:
                yield f"{later} began beside {earlier}."
        for earlier, later in pairwise(run for run, _ in line if run.job in acknowledged):
            if later.about[1] < earlier.about[1]:
                yield f"{earlier} ran before {later}."


def budgets(evidence, figures):
    tried, recorded, lost, refused = Counter(), Counter(), Counter(), Counter()
    for spend in evidence.spends:
        (recorded if spend.recorded else tried)[evidence.runs[spend.run].about] += spend.tokens
    wallets = {job: each.about for each in evidence.acknowledgements("spender") for job in each.jobs}
    wallets |= {run.job: run.about for run in evidence.runs_of_task["spender"]}
    for id, wallet in wallets.items():
        for entry in evidence.jobs[id].history if id in evidence.jobs else ():
            lost[wallet] += entry.outcome in ("lost", "interrupted")
            refused[wallet] += entry.outcome == "failed"
    # A job that was never acknowledged, and was lost before its first line, could be of any wallet.
    unknown = sum(
        entry.outcome in ("lost", "interrupted")
        for id, job in evidence.jobs.items()
        if job.task == "spender" and id not in wallets
        for entry in job.history
    )
    ledgers = _ledgers(evidence)
    figures[f"Most spent of a budget of {WALLET}"] = (
        f"{max(tried.values(), default=0)}; {len(+refused)} of {len(tried)} budgets ran out"
    )
    for wallet in set(wallets.values()):
        used = ledgers.get(f"ledger/wallets/{wallet}", Ledger()).used.get("tokens", 0)
        if tried[wallet] > WALLET:
            yield f"Jobs spent {tried[wallet]} from wallet {wallet}."
        if not recorded[wallet] <= used <= tried[wallet] + COST * (lost[wallet] + unknown):
            yield f"Wallet {wallet} was charged {used} for {tried[wallet]} and {lost[wallet]} lost runs."
        if refused[wallet] and used + COST <= WALLET:
            yield f"Wallet {wallet} refused a job with only {used} used."


def leaks(evidence, figures):
    """The workers are still up, so nothing was cleared by the end of their leases."""
    living = {record.key for record in evidence.records["lease"]}
    for key, ledger in _ledgers(evidence).items():
        if held := {lease: hold for lease, hold in ledger.holds.items() if lease in living}:
            yield f"{key} still holds {held}."
    for kind in ("order", "owed", "stop", "ended", "wake", "staging", "batch"):
        yield from (f"The record {record.key} was left behind." for record in evidence.records[kind])


def _ledgers(evidence):
    """An ended lease's reservations count as used, whether or not anyone has written that down yet."""
    living, ledgers = {record.key for record in evidence.records["lease"]}, {}
    for record in evidence.records["ledger"]:
        ledger = ledgers[record.key] = msgpack.decode(record.value, type=Ledger)
        ended = [hold for lease, hold in ledger.holds.items() if lease not in living]
        ledger.used["tokens"] = sum(
            each.get("tokens", 0) for each in [ledger.used, *(h.reserved for h in ended)]
        )
    return ledgers


def _spans(evidence, task):
    """Each run, with its first and last signs of life.

    Nothing can stop a job whose executor and supervisor are frozen together. It is not promised that it
    keeps its slot, so its span ends where such a freeze began, or is left out if it began with the thaw.
    """
    freezes, spans = [fault for fault in evidence.timeline.faults if fault.kind == "stop worker"], []
    for run in evidence.runs_of_task[task]:
        hits = [f.began for f in freezes if run.executor in f.frozen and run.at <= f.ended + _LAG]
        if run.at <= (end := min([run.until, *hits])):
            spans.append((run, run.at, end))
    return spans
