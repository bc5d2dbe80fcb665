"""What graphs and journals have left in a store."""

from fairlane.engine import leftovers
from fairlane.engine.prune import prune
from fairlane.model.options import Retention

KINDS = ("workflow", "gather", "gate", "owed", "journal", "durable", "wake", "page", "batch", "staging")
DAY = 86_400 * 10**6


def kinds_left(store):
    return {kind for kind in KINDS if any(store.list_records(f"{kind}/", page=1))}


def pass_days(store, days):
    """Do a worker's daily cleaning, by a clock that only this `store` object reads."""
    for _ in range(days):
        store.now = lambda now=store.now: now() + DAY + 10**6
        for chore in (leftovers.clear_graphs, prune, leftovers.clear_journals):
            list(chore(store, Retention()))
