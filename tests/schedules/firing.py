"""A worker's part in schedules, step by step, so that a test decides what time it is."""

from fairlane.engine import leases
from fairlane.model.details import Details
from fairlane.model.ids import parse_id
from fairlane.model.lane import LaneFilter
from fairlane.model.time import to_datetime
from fairlane.worker.timekeeper import Timekeeper
from tests.clocks import skip_ahead

HOUR = 3600


class Firer:
    """Holds a lease with its app's declarations, and runs no job."""

    def __init__(self, app):
        runtime = app._runtime
        self._app, self._store, self._keeper = app, runtime.store, Timekeeper(runtime)
        declared = {name: definition.fingerprint() for name, definition in runtime.schedules.items()}
        self._profile = leases.Profile("firer", LaneFilter(), {}, {}, declared)
        self._lease = leases.acquire(self._store, self._profile, 10_000 * HOUR)
        self._keeper.start(catch_up=True)

    def step(self, after=0):
        skip_ahead(self._app, after)
        self._keeper._declare()
        while self._keeper.fire_due() <= self._store.now():
            pass

    def stop(self):
        leases.release(self._store, self._lease, self._profile)


def outcomes(app, name="s"):
    return [tick.outcome for tick in app.schedules.get(name).ticks]


def ticks_of_jobs(app, **where):
    """What `scheduled_for` is in each job, sorted."""
    jobs = app._runtime.store.get([parse_id(info.id) for info in app.jobs.list(**where)])
    return sorted(to_datetime(Details.decode(job.details).scheduled_for) for job in jobs.values())
