"""Workers and what they have done: `app.workers` and `app.stats`."""

from collections.abc import Sequence
from typing import get_args

from fairlane.engine import leases, stats
from fairlane.engine.runtime import Runtime
from fairlane.model.limits import one_of
from fairlane.model.overview import WorkerInfo
from fairlane.model.stats import Activity
from fairlane.model.time import to_datetime
from fairlane.twin import twin
lazy from fairlane.engine.metrics import exposition


class Workers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Sequence[WorkerInfo]:
        now = self._runtime.store.now()
        return [
            WorkerInfo(
                name=profile.name,
                alive=expires > now,
                started_at=to_datetime(profile.status.started),
                seen_at=to_datetime(profile.status.seen),
                running=profile.status.running,
                processes=profile.status.processes,
                threads=profile.status.threads,
                coroutines=profile.status.coroutines,
                tasks=sorted(profile.serves.tasks or ()),
                queues=sorted(profile.serves.queues or ()) or None,
                groups=sorted(profile.serves.groups or ()) or None,
                capabilities=sorted(profile.serves.capabilities or ()),
            )
            for profile, expires in leases.profiles(self._runtime.store)
        ]

    alist = twin(list)


class Stats:
    """Workers add to these every two seconds."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def activity(self, span: stats.Span = "hour") -> Activity:
        return stats.activity(self._runtime.store, one_of("span", span, get_args(stats.Span)))

    def prometheus(self) -> bytes:
        """The whole fleet's metrics, in Prometheus's text format."""
        store = self._runtime.store
        return exposition(store, self._runtime.registry, stats.totals(store))

    aactivity = twin(activity)
    aprometheus = twin(prometheus)
