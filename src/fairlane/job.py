"""The handle on one job."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event as Flag
from typing import Any, cast
lazy import asyncio

from fairlane.engine import cancel, requeue, signals, streams, survey
from fairlane.engine.explain import explain_jobs
from fairlane.engine.revise import Decide, revise
from fairlane.engine.runtime import Runtime
from fairlane.errors import FairlaneError, InvalidOption, JobCancelled, JobFailed, JobNotFound, ResultTimeout
from fairlane.model.call import Codec
from fairlane.model.details import Details, Failure
from fairlane.model.explanation import Explanation
from fairlane.model.ids import id_text, parse_id
from fairlane.model.info import JobInfo, error_of
from fairlane.model.journal import Event
from fairlane.model.lane import Lane
from fairlane.model.options import check_priority
from fairlane.model.state import CANCELLED, FAILED, FINISHED, STATES
from fairlane.model.stored import StoredJob
from fairlane.model.time import Duration, instant, micros, seconds
from fairlane.twin import twin


class Job[R]:
    """A job in the store. Holds only its id, so every call sees the job as it is now."""

    __slots__ = ("_codec", "_id", "_runtime", "created")

    def __init__(self, runtime: Runtime, id: bytes, codec: Codec, created: bool = False) -> None:
        self.created = created
        """Whether the call that returned this made the job, and did not find it under a key."""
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

    def result(self, timeout: Duration | None = None) -> R:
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

    async def aresult(self, timeout: Duration | None = None) -> R:
        limit = None if timeout is None else seconds("timeout", timeout)
        job: StoredJob | None = await asyncio.to_thread(self._load, result=True)
        if job and job.state not in FINISHED and limit != 0:
            woken: asyncio.Queue[StoredJob | None] = asyncio.Queue()

            with self._runtime.link.watcher.watching(self._id, _on_loop(woken.put_nowait)):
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
        """Run a failed or cancelled job again, with its full attempts. False for a job in another state.

        Raises `DuplicateJob` if its idempotency key has passed to a later job.
        """
        job, barred = self._load(), list[FairlaneError]()
        retried = revise(self._runtime.store, [job], partial(requeue.retries, asked_at=job.at, barred=barred))
        if barred:
            raise barred[0]
        return bool(retried)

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

    def signal(self, name: str, value: object = None, *, idempotency_key: str | None = None) -> bool:
        """Send a value to the job's `receive(name)`, now or later. False if this key was sent before."""
        return signals.send(self._runtime, self._id, name, value, idempotency_key)

    def stream(self, *, after: int | str | None = None, type: Any = Any) -> Iterator[Event]:
        """What the job emits, from the start or after an event's id, until the job has finished."""
        reader, woken = streams.Reader(self._runtime.store, self._id, after, type), Flag()

        def events() -> Iterator[Event]:
            with self._runtime.link.tails.following(self._id, woken.set):
                while not reader.is_over:
                    woken.clear()
                    yield from reader.read()
                    woken.wait(reader.pause)

        return events()

    async def astream(self, *, after: int | str | None = None, type: Any = Any) -> AsyncIterator[Event]:
        reader, woken = streams.Reader(self._runtime.store, self._id, after, type), asyncio.Event()
        with self._runtime.link.tails.following(self._id, _on_loop(woken.set)):
            while not reader.is_over:
                woken.clear()
                for event in await asyncio.to_thread(reader.read):
                    yield event
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), reader.pause)

    ainfo = twin(info)
    asignal = twin(signal)
    aexplain = twin(explain)
    acancel = twin(cancel)
    aretry = twin(retry)
    areschedule = twin(reschedule)
    adelete = twin(delete)

    def _load(self, *, result: bool = False) -> StoredJob:
        return survey.load(self._runtime.store, self._id, result=result)

    def _revise(self, decide: Decide) -> bool:
        return bool(revise(self._runtime.store, [self._load()], decide))

    def _outcome(self, job: StoredJob | None, waited: float | None) -> R:
        if job is None:
            raise survey.not_found(self._id)
        if job.state not in FINISHED:
            raise ResultTimeout(f"Job {self.id} is still {STATES[job.state]} after {waited:g} seconds.")
        if job.state in (FAILED, CANCELLED):
            error = cast(Failure, error_of(job.state, Details.decode(job.details)))
            raise JobFailed(self.id, error) if job.state == FAILED else JobCancelled(self.id, error.message)
        return cast(R, self._codec.decode_result(job.result))


def find_job(runtime: Runtime, id: object, task: str | None = None) -> Job[Any]:
    """The job with this id, which must belong to `task` if one is given."""
    job = survey.load(runtime.store, parse_id(id))
    name = Lane.parse(job.lane).task
    if task not in (None, name):
        raise JobNotFound(f"Job {id} belongs to the task {name}, not to {task}.")
    return Job(runtime, job.id, runtime.registry.codec_of(name))


def _on_loop(callback: Callable[..., object]) -> Callable[..., None]:
    """Lets another thread call it on the running event loop."""
    loop = asyncio.get_running_loop()

    def call(*args: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(callback, *args)

    return call
