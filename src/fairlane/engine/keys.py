"""The keys of the engine's records. A key's first part is its kind, by which due records are found."""

from urllib.parse import unquote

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
    return bytes.fromhex(key.rpartition("/")[2])


def worker_of(lease: str) -> str:
    """The host and process id, which a lease's key starts with."""
    return unquote(name_of(lease).rpartition(":")[0])
