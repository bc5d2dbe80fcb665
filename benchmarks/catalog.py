"""Which job queues can be measured, on which stores, and the environment that each runs in."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class System:
    name: str
    stores: tuple[str, ...]
    packages: tuple[str, ...] = ()
    """What to install, for a peer that is not in the main environment."""
    base_python: str | None = None
    """For a peer that has no build for this Python."""

    @property
    def is_fairlane(self) -> bool:
        return self.name.startswith("fairlane")

    @property
    def adapter(self) -> str:
        return f"benchmarks.systems.{self.name.removesuffix('-async')}_"

    @property
    def python(self) -> Path:
        """Peers' requirements conflict, so each optional one has an environment to itself."""
        return Path(sys.prefix, "peers", self.name, "bin/python") if self.packages else Path(sys.executable)

    def install(self, base_python: str) -> None:
        if not self.packages:
            return
        base_python = self.base_python or base_python
        stamp = self.python.parents[1] / ".installed"
        wanted = " ".join([base_python, *self.packages])
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {self.name} ...", file=sys.stderr)
            subprocess.run([base_python, "-m", "venv", "--clear", stamp.parent], check=True)
            pip = [self.python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "uvloop", "hiredis", *self.packages], check=True)
            stamp.write_text(wanted)


SYSTEMS = {
    system.name: system
    for system in (
        System("fairlane", ("sqlite", "postgres", "redis")),
        System("fairlane-async", ("sqlite", "postgres", "redis")),
        System("huey", ("sqlite", "redis")),
        System("flexiq", ("sqlite", "postgres", "redis"), ("flexiq==2.1.*",), base_python="python3.14"),
        System("pgqueuer", ("postgres",)),
        System("taskiq", ("redis",)),
        System("awa", ("postgres",), ("awa-pg==0.6.*",)),
        System("bullmq", ("redis",), ("bullmq==3.4.*",)),
        System("celery", ("redis",), ("celery[redis]==5.7.*",)),
        System("dramatiq", ("redis",), ("dramatiq[redis]==2.2.*",)),
        System("oban", ("postgres",), ("oban==0.7.*", "psycopg[binary,pool]")),
        System("procrastinate", ("postgres",), ("procrastinate==3.12.*", "psycopg[binary,pool]")),
        System("saq", ("redis",), ("saq[redis]==0.26.*", "typing-extensions")),
        System("streaq", ("redis",), ("streaq==7.2.*",)),
    )
}

# For the workflows scenario alone: their adapters have no plain enqueue.
WORKFLOW_PEERS = {
    "celery": System("celery_chord", ("redis",), SYSTEMS["celery"].packages),
    "dbos": System("dbos", ("postgres",), ("dbos==3.9.*",)),
}

# Fairlane, and the peers that are the fastest on that store by some measure.
DEFAULTS = {
    "sqlite": ("fairlane", "fairlane-async", "huey", "flexiq"),
    "postgres": ("fairlane", "fairlane-async", "pgqueuer"),
    "redis": ("fairlane", "fairlane-async", "taskiq", "huey", "flexiq"),
}
