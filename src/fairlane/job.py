"""The handle on one job."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

from fairlane.engine import cancel, enqueue, requeue, survey
from fairlane.engine.explain import explain_jobs
from fairlane.engine.revise import Decide, revise
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, JobCancelled, JobFailed, JobNotFound, ResultTimeout
from fairlane.model.call import Call, Codec
from fairlane.model.details import Details, Failure
from fairlane.model.explanation import Explanation
from fairlane.model.ids import id_text, parse_id
from fairlane.model.info import JobInfo, error_of
from fairlane.model.lane import Lane
from fairlane.model.options import check_priority
from fairlane.model.state import CANCELLED, FAILED, FINISHED, STATES
from fairlane.model.stored import StoredJob
from fairlane.model.time import Duration, instant, micros, seconds
from fairlane.twin import twin

R_co = TypeVar("R_co", covariant=True)


class Job(Generic[R_co]):
    """A job in the store. Holds only its id, so every call sees the job as it is now."""

    __slots__ = ("_codec", "_id", "_runtime")

    def __init__(self, runtime: Runtime, id: bytes, codec: Codec) -> None:
        self._runtime = runtime
        self._id = id
        self._codec = codec

    @property
    def id(self) -> str:
        return id_text(self._id)

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other._id == self._id

    def __hash__(self) -> int:
        return hash(self._id)

    def result(self, timeout: Duration | None = None) -> R_co:
        """Wait for the job's value. Raises `JobFailed`, `JobCancelled` or `TimeoutError`."""
        limit = None if timeout is None else seconds("timeout", timeout)
        job: StoredJob | None = self._load(result=True)
        if job and job.state not in FINISHED and limit != 0:
            woken: SimpleQueue[StoredJob | None] = SimpleQueue()
            with self._runtime.link.watcher.watching(self._id, woken.put):
                try:
                    job = woken.get(timeout=limit)
                except Empty:
                    job = self._load(result=True)
        return self._outcome(job, limit)

    async def aresult(self, timeout: Duration | None = None) -> R_co:
        import asyncio

        limit = None if timeout is None else seconds("timeout", timeout)
        job: StoredJob | None = await asyncio.to_thread(self._load, result=True)
        if job and job.state not in FINISHED and limit != 0:
            loop = asyncio.get_running_loop()
            woken: asyncio.Queue[StoredJob | None] = asyncio.Queue()

            def wake(job: StoredJob | None) -> None:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(woken.put_nowait, job)

            with self._runtime.link.watcher.watching(self._id, wake):
                try:
                    job = await asyncio.wait_for(woken.get(), limit)
                except TimeoutError:
                    job = await asyncio.to_thread(self._load, result=True)
        return self._outcome(job, limit)

    def info(self) -> JobInfo:
        return survey.describe(self._runtime.store, [self._load()])[0]

    def explain(self) -> Explanation:
        """Why the job is not running."""
        return explain_jobs(self._runtime.store, self._runtime.registry, [self._load()])[0]

    def cancel(self) -> bool:
        """Cancel the job, and stop it if it is running. False if it had already finished."""
        return self._revise(cancel.cancellations)

    def retry(self) -> bool:
        """Run a failed or cancelled job again, with its full attempts. False for a job in another state."""
        job = self._load()
        return bool(revise(self._runtime.store, [job], partial(requeue.retries, asked_at=job.at)))

    def reschedule(
        self, *, priority: int | None = None, run_at: datetime | None = None, delay: Duration | None = None
    ) -> bool:
        """Change the priority or due time of a job that is scheduled or ready. False for another state."""
        if run_at is not None and delay is not None:
            raise InvalidOption("Give delay or run_at, not both.")
        if priority is None and run_at is None and delay is None:
            raise InvalidOption("reschedule needs a priority, a run_at or a delay.")
        due = None if run_at is None else instant("run_at", run_at)
        if delay is not None:
            due = micros(seconds("delay", delay)) + self._runtime.store.now()
        priority = None if priority is None else check_priority(priority)
        return self._revise(partial(requeue.reschedulings, priority=priority, due=due))

    def delete(self) -> bool:
        """Remove the job and its result, and stop it if it is running."""
        return self._revise(cancel.deletions)

    ainfo = twin(info)
    aexplain = twin(explain)
    acancel = twin(cancel)
    aretry = twin(retry)
    areschedule = twin(reschedule)
    adelete = twin(delete)

    def _load(self, *, result: bool = False) -> StoredJob:
        return survey.load(self._runtime.store, self._id, result=result)

    def _revise(self, decide: Decide) -> bool:
        return bool(revise(self._runtime.store, [self._load()], decide))

    def _outcome(self, job: StoredJob | None, waited: float | None) -> R_co:
        if job is None:
            raise survey.not_found(self._id)
        if job.state not in FINISHED:
            raise ResultTimeout(f"Job {self.id} is still {STATES[job.state]} after {waited:g} seconds.")
        if job.state in (FAILED, CANCELLED):
            error = cast(Failure, error_of(job.state, Details.decode(job.details)))
            raise JobFailed(self.id, error) if job.state == FAILED else JobCancelled(self.id, error.message)
        return cast(R_co, self._codec.decode_result(job.result))


def find_job(runtime: Runtime, id: object, task: str | None = None) -> Job[Any]:
    """The job with this id, which must belong to `task` if one is given."""
    job = survey.load(runtime.store, parse_id(id))
    name = Lane.parse(job.lane).task
    if task not in (None, name):
        raise JobNotFound(f"Job {id} belongs to the task {name}, not to {task}.")
    return Job(runtime, job.id, runtime.registry.codec_of(name))


def submit(runtime: Runtime, calls: Iterable[Call[R_co]]) -> list[Job[R_co]]:
    draft = enqueue.prepare(calls, runtime.max_payload)
    link = runtime.link
    if refusal := enqueue.write(link.store, link.backlog_caps, [draft])[0]:
        raise refusal
    return [Job(runtime, id, options.codec) for id, options in zip(draft.ids, draft.options, strict=True)]


async def asubmit(runtime: Runtime, call: Call[R_co]) -> Job[R_co]:
    import asyncio

    draft = enqueue.prepare([call], runtime.max_payload)
    await runtime.link.merger.submit(draft, asyncio.get_running_loop())
    return Job(runtime, draft.ids[0], call.options.codec)
