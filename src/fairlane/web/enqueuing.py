"""The API's enqueue: one job or a list of them, all or none."""

from datetime import datetime
from functools import cache
from typing import Any

from starlette.responses import Response

from fairlane.errors import FairlaneError, InvalidOption
from fairlane.model.duplicates import Debounce
from fairlane.model.options import Retry
from fairlane.web.actions import Body, Number
from fairlane.web.replies import as_json, describe_error
from fairlane.web.visit import Visit

MOST_JOBS = 10_000


class _Retry(Body):
    attempts: int = Retry.attempts
    backoff: Number | None = None
    max_backoff: Number | None = None


class _Debounce(Body):
    key: str | int
    wait: Number
    max_wait: Number | None = None


class _NewJob(Body):
    task: str
    args: list[Any] = []  # noqa: RUF012 - msgspec copies it
    kwargs: dict[str, Any] = {}  # noqa: RUF012
    allow_unknown: bool = False
    queue: str | None = None
    priority: int | None = None
    group: str | None = None
    delay: Number | None = None
    run_at: datetime | None = None
    expires: Number | datetime | None = None
    retry: _Retry | None = None
    timeout: Number | None = None
    requires: list[str] | None = None
    metadata: dict[str, str] | None = None
    cost: dict[str, Number] | None = None
    idempotency_key: str | int | None = None
    on_duplicate: str | None = None
    key_ttl: Number | None = None
    debounce: _Debounce | None = None

    def options(self) -> dict[str, Any]:
        options = self.given("task", "args", "kwargs", "allow_unknown")
        if self.retry:
            options["retry"] = Retry(**{name: n for name, n in self.retry.given().items() if n is not None})
        if self.debounce:
            options["debounce"] = Debounce(**self.debounce.given())
        return options


def enqueue(visit: Visit) -> Response:
    given: _NewJob | list[_NewJob] = visit.json(_NewJob | list[_NewJob])  # type: ignore[arg-type]
    wanted = given if isinstance(given, list) else [given]
    if len(wanted) > MOST_JOBS:
        raise InvalidOption(f"One request may enqueue {MOST_JOBS:,} jobs, and this has {len(wanted):,}.")
    intake, calls = cache(visit.app.tasks.intake), []
    for index, job in enumerate(wanted):
        try:
            calls.append(
                intake(job.task, allow_unknown=job.allow_unknown).call(job.args, job.kwargs, job.options())
            )
        except FairlaneError as error:
            status, problem = describe_error(error)
            return as_json({"error": problem | ({"index": index} if given is wanted else {})}, status)
    jobs = [{"id": job.id, "created": job.created} for job in visit.app.enqueue_many(calls)]
    return as_json(jobs if given is wanted else jobs[0], 201 if any(job["created"] for job in jobs) else 200)
