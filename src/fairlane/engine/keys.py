"""The keys of the engine's records. A key's first part is its kind, by which due records are found."""

import os
from functools import lru_cache
from hashlib import sha256

from fairlane.model.graph import index_of, is_gathered, stem_of
from fairlane.model.lane import Lane, escape, unescape
from fairlane.model.stored import StoredJob
from fairlane.rules.task_limits import ORDER

LEASE = "lease"
"""A live worker. Due when it expires."""
ENDED = "ended"
"""A lease that was ended, whose jobs are still to be requeued."""
EXPIRY = "expiry"
"""A timer that cancels a job that has not started."""
STAGING = "staging"
"""A large enqueue that is being written. Due when it counts as abandoned."""
BATCH = "batch"
"""A large enqueue whose pages are to be published, or thrown away."""
LEDGER = "ledger"
"""What is in use of one key of a limit. Due when it may hold nothing any more."""
RECEIPT = "receipt"
"""Marks a committer's latest change. Due when the committer is surely gone."""


KEY = "key"
"""An idempotency key. Due when it may be free."""
OWED = "owed"
"""What follows from some jobs' ends, and is yet to be done. Due when any worker should do it."""
SCHEDULE = "schedule"
"""Due at its next tick."""
WAKE = "wake"
"""A timer that ends a job's wait for a signal."""
JOURNAL = "journal"
"""The head of a job's steps, signals and stream. Due when it was last written."""
WORKFLOW, GATHER = "workflow", "gather"
"""The head of a graph. Due when it was last looked at."""
STATS = "stats"
"""Due when it is too old to be shown."""
RECHECK = "recheck"
"""Asks that waiting jobs be looked at again, as corrupt data may have lost what they were owed."""
TIMERS = "timers"
"""News, and no record: a schedule or a timer falls due very soon."""

_LONGEST_KEY = 200
_INVERTED = bytes(range(255, -1, -1))


def name_of(key: str) -> str:
    return key.partition("/")[2]


def stop_orders(lease: str) -> str:
    """The prefix of the orders to stop cancelled jobs that run under this lease."""
    return f"stop/{name_of(lease)}/"


def stop_order(job: StoredJob) -> str:
    return stop_orders(job.lease) + job.id.hex()


def progress(job_id: bytes) -> str:
    return f"progress/{job_id.hex()}"


def expiry(job_id: bytes) -> str:
    return f"{EXPIRY}/{job_id.hex()}"


def pages(batch: str) -> str:
    return f"page/{name_of(batch)}/"


def job_id_in(key: str) -> bytes:
    return bytes.fromhex(key[-32:])


def worker_of(lease: str) -> str:
    """The host and process id, which a lease's key starts with."""
    return unescape(name_of(lease).rpartition(":")[0])


def ledger(limit: str, key: str | None) -> str:
    return f"{LEDGER}/{_account(limit, key)}"


def override(limit: str, key: str | None) -> str:
    return f"override/{_account(limit, key)}"


def idempotency(task: str, key: str) -> str:
    return f"{KEY}/{_escaped_task(task)}/{bounded(key)}"


def debounce(task: str, group: str, key: str) -> str:
    return f"debounce/{escape(task)}/{bounded(group)}/{bounded(key)}"


def schedule(name: str) -> str:
    return f"{SCHEDULE}/{escape(name)}"


def recheck(lost_at: int) -> str:
    return f"{RECHECK}/{os.urandom(8).hex()}/{lost_at}"


def time_in(recheck: str) -> int:
    return int(recheck.rpartition("/")[2])


def wake(job_id: bytes) -> str:
    return f"{WAKE}/{job_id.hex()}"


def journal(job_id: bytes) -> str:
    return f"{JOURNAL}/{job_id.hex()}"


def durable(job_id: bytes, part: str = "") -> str:
    """The prefix of what stands in a job's journal, or in one part of it."""
    return f"durable/{job_id.hex()}/{part}{part and '/'}"


def graph(id: bytes) -> str:
    """The head of the graph that an id belongs to. The newest sorts first."""
    return f"{GATHER if is_gathered(id) else WORKFLOW}/{stem_of(id).translate(_INVERTED).hex()}"


def stem_in(graph: str) -> bytes:
    return bytes.fromhex(name_of(graph)).translate(_INVERTED)


def gates(id: bytes) -> str:
    return f"gate/{stem_of(id).hex()}/"


def gate(id: bytes) -> str:
    """A join, or the count of a node's inputs that have succeeded."""
    return f"{gates(id)}{index_of(id):x}"


def orders_of(lane: Lane) -> list[tuple[str, str]]:
    """For each ordered quota that the lane's jobs stand in line for: the line's prefix, and the quota."""
    quotas = [(label.removeprefix(ORDER), key) for label, key in lane.keys if label.startswith(ORDER)]
    return [(f"order/{_account(quota, key)}/", quota) for quota, key in quotas]


def places_in_order(lane: Lane, job: StoredJob) -> list[str]:
    """The records that hold the job's places in those lines, and sort in enqueue order."""
    return [f"{prefix}{job.created:014x}{job.id.hex()}" for prefix, _ in orders_of(lane)]


_escaped_task = lru_cache(maxsize=1024)(escape)


def bounded(text: str) -> str:
    # No escaped text starts with two percent signs.
    return escape(text) if len(text) <= _LONGEST_KEY else f"%%{sha256(text.encode()).hexdigest()}"


def _account(limit: str, key: str | None) -> str:
    return escape(limit) if key is None else f"{escape(limit)}/{escape(key)}"
