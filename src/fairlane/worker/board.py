"""The memory that a supervisor shares with its executors."""

import mmap
import tempfile
from typing import Final

NOT_BEGUN: Final = 0.0
OVER: Final = -1.0
GUARD: Final = -1
"""The place of `guarded_until` on the board."""


class Board:
    """Shared memory in which executors note when each ticket's job began.

    It costs no message, and it outlives a crash, so only the jobs that were running are blamed for one.
    """

    def __init__(self, tickets: int) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the pool
        self.file.truncate((tickets + 1) * 8)
        self.begun = Board.open(self.file.fileno())

    @property
    def guarded_until(self) -> float:
        """When jobs that hold concurrency slots must stop, unless the lease is renewed first."""
        return self.begun[GUARD]

    @staticmethod
    def open(descriptor: int) -> memoryview[float]:
        return memoryview(mmap.mmap(descriptor, 0)).cast("d")
