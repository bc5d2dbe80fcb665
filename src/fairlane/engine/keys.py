"""The keys of the engine's records. A key's first part is its kind, by which due records are found."""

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


def name_of(key: str) -> str:
    return key.partition("/")[2]


def stop_orders(lease: str) -> str:
    """The prefix of the orders to stop cancelled jobs that run under this lease."""
    return f"stop/{name_of(lease)}/"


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


def orders_of(lane: Lane) -> list[tuple[str, str]]:
    """For each ordered quota that the lane's jobs stand in line for: the line's prefix, and the quota."""
    quotas = [(label.removeprefix(ORDER), key) for label, key in lane.keys if label.startswith(ORDER)]
    return [(f"order/{_account(quota, key)}/", quota) for quota, key in quotas]


def places_in_order(lane: Lane, job: StoredJob) -> list[str]:
    """The records that hold the job's places in those lines, and sort in enqueue order."""
    return [f"{prefix}{job.created:014x}{job.id.hex()}" for prefix, _ in orders_of(lane)]


def _account(limit: str, key: str | None) -> str:
    return escape(limit) if key is None else f"{escape(limit)}/{escape(key)}"
