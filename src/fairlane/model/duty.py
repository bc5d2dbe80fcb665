"""What follows from a job's end. It commits with that end, or is durably owed by it."""

from typing import Final

from msgspec import Struct

from fairlane.model.graph import Runs, index_of, runs_of

SUCCESS: Final = 0
"""The subject has succeeded, which each target counts once."""
CHANGE: Final = 1
"""The subject has ended otherwise, or has been retried. Each target looks at how it stands now."""
SPARE: Final = 2
"""The subject is a join that no longer needs the targets."""
ORPHANS: Final = 3
"""The subject was cancelled, and so are the children that it gathered."""
DEBOUNCE: Final = 4
"""The subject has finished, so the job that waits behind it under `key` may run."""


class Duty(Struct, array_like=True, omit_defaults=True, gc=False):
    kind: int
    subject: bytes
    targets: Runs = []
    key: str = ""


def on_itself(kind: int, job_id: bytes) -> Duty:
    """A duty whose only target is its subject."""
    return Duty(kind, job_id, runs_of([index_of(job_id)]))
