"""What a run is to do, and the limits that its jobs are under."""

import mmap
from dataclasses import dataclass

SLOTS = 4
RATE, WINDOW = 30, 2
WALLET, COST = 100, 10
TICK = 1
SCHEDULES = 8
ROUNDS_PER_FAULT = 5


@dataclass(frozen=True)
class Plan:
    store: str = "sqlite"
    jobs: int = 20_000
    faults: int = 40
    seed: int = 1
    lease: int = 4
    workers: int = 3
    producers: int = 2
    app: str = "chaos.tasks"
    """What workers and producers import. Tests name a module that also breaks the engine."""
    kinds: tuple[str, ...] = ()
    """The kinds of fault, if not all that the store can suffer."""

    @property
    def timeout(self):
        """Seconds after which a client gives up on a silent store."""
        return self.lease / 2

    @property
    def round(self):
        """How many jobs a producer enqueues for each helping of the special kinds."""
        return self.jobs // (self.faults * ROUNDS_PER_FAULT)


class Tally:
    """Counters in a shared file, which pace the producers and outlast them. Each has one writer."""

    ALLOWED, PROBING, _ACKNOWLEDGED = range(3)

    def __init__(self, folder, producers):
        with (folder / "tally").open("a+b") as file:
            file.truncate(8 * (self._ACKNOWLEDGED + producers))
            self.cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    @property
    def acknowledged(self):
        return sum(self.cells[self._ACKNOWLEDGED :])

    def add(self, producer, jobs):
        self.cells[self._ACKNOWLEDGED + producer] += jobs
