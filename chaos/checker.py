"""Holds the evidence to each promise, and reports the figures and the violations."""

from collections import Counter, defaultdict

from chaos.checks import features, limits, outcomes, recovery

_SHOWN = 5
CHECKS = (
    outcomes.nothing_lost,
    outcomes.one_outcome,
    outcomes.repeats,
    outcomes.batches,
    limits.concurrency,
    limits.rate,
    limits.order,
    limits.budgets,
    limits.leaks,
    features.keys,
    features.ticks,
    features.workflows,
    features.delays,
    recovery.processes,
    recovery.resumption,
    recovery.latency,
)
"""Each takes the evidence and a dict to put its figures in, and yields what it finds wrong."""


class Report:
    def __init__(self):
        self.figures = {}
        self.violations = defaultdict(list)
        """By the name of the check."""

    def __str__(self):
        lines = [
            f"{name:<52}{f'{value:,}' if isinstance(value, int) else value}"
            for name, value in self.figures.items()
        ]
        for name, found in self.violations.items():
            lines += [f"VIOLATED: {name}, {len(found):,} time(s)", *(f"  {each}" for each in found[:_SHOWN])]
        return "\n".join(lines if self.violations else [*lines, "No promise was broken."])


def check(evidence):
    report, timeline = Report(), evidence.timeline
    kinds = Counter(fault.kind for fault in timeline.faults)
    report.figures |= {
        "Faults": len(timeline.faults),
        "  by kind": ", ".join(f"{kind} {count}" for kind, count in sorted(kinds.items())),
        "Seconds of faults": round(timeline.storm_ended - timeline.storm_began),
        "Seconds from then until the last job ended": round(timeline.drained - timeline.storm_ended),
    }
    for each in CHECKS:
        for violation in each(evidence, report.figures):
            report.violations[each.__name__].append(violation)
    return report
