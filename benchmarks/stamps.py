"""When each job started, in a file that every process maps: a slot for each job, zero until then."""

import mmap
import time
from pathlib import Path

SLOT_BYTES = 8


class Stamps:
    def __init__(self, path: Path) -> None:
        with path.open("r+b") as file:
            self._bytes = mmap.mmap(file.fileno(), 0)
        self.times = memoryview(self._bytes).cast("d")

    def started(self, count: int) -> list[float]:
        """The start times of those of the first `count` jobs that have started."""
        return [at for at in self.times[:count] if at]

    def any_started(self, count: int) -> bool:
        return self._bytes[: count * SLOT_BYTES] != bytes(count * SLOT_BYTES)

    def wait(self, count: int, seconds: float, *, every: float = 0.002) -> bool:
        """Wait for the first `count` jobs to start, and tell whether they did in time.

        Each look resumes at the first job that had not started, so watching takes no core from the
        worker. A stamp's exponent byte is never zero, so only an empty slot holds eight zeros in a row.
        """
        deadline = time.monotonic() + seconds
        offset = 0
        while (offset := self._bytes.find(bytes(SLOT_BYTES), offset, count * SLOT_BYTES)) >= 0:
            if time.monotonic() > deadline:
                return False
            time.sleep(every)
        return True
