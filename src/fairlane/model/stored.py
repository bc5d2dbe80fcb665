"""The two things that a store keeps: jobs and records."""

from os import urandom

from msgspec import Struct

ABSENT = 0
"""The version of a record that does not exist."""


class StoredJob(Struct, array_like=True, gc=False):
    """A job as a store sees it. The Redis store keeps these fields in this order."""

    state: int
    at: int
    """When a scheduled job falls due; for the others, when they entered their state."""
    lease: str
    """The key of the lease that a running job was taken under."""
    version: int
    """Rises with every move, so it fences whoever read the job before."""
    id: bytes
    lane: str
    rank: int
    """Its place in the lane. A finished job's is when it finished."""
    created: int
    details: bytes
    """An encoded `Details`; empty for a job that has no options and no past."""
    payload: bytes = b""
    """The arguments. Read only when asked for, like the result. A move that has none keeps them."""
    result: bytes = b""
    """Empty unless the job succeeded."""

    def moved(
        self,
        state: int,
        at: int,
        *,
        rank: int | None = None,
        lane: str | None = None,
        details: bytes | None = None,
        lease: str = "",
        payload: bytes = b"",
        result: bytes = b"",
    ) -> Move:
        """The move from this job to its next version. What is not given stays as it is."""
        return self, StoredJob(
            state,
            at,
            lease,
            self.version + 1,
            self.id,
            lane or self.lane,
            self.rank if rank is None else rank,
            self.created,
            self.details if details is None else details,
            payload,
            result,
        )


Move = tuple[StoredJob, StoredJob]
"""A job as it was read, and as it is to be."""


class Record(Struct, array_like=True, gc=False):
    """A small versioned value. Its key reads `kind/name`, and holds no control character."""

    key: str
    version: int
    value: bytes
    due: int | None = None
    number: int = 0
    """Changed by increments alone, which leave the version as it is."""

    @staticmethod
    def new(key: str, value: bytes = b"", due: int | None = None) -> Record:
        # Random, so that a record that is deleted and made again never repeats a version.
        return Record(key, int.from_bytes(urandom(6)) + 1, value, due)
