"""The store threads behind `aenqueue`: what piles up during one commit goes into the next."""

import contextlib
import threading
from collections import deque
from collections.abc import Sequence
lazy from asyncio import AbstractEventLoop, Future

from fairlane.engine.controls import BacklogCaps
from fairlane.engine.enqueue import write
from fairlane.errors import StoreUnavailable
from fairlane.model.call import JobOptions
from fairlane.model.draft import MOST_BYTES, MOST_JOBS, Draft
from fairlane.store import Store

_LINGER = 30


class Merger:
    """Jobs with keys go apart: one may wait for a key in an open transaction, and plain ones must not."""

    def __init__(self, store: Store, caps: BacklogCaps) -> None:
        self._plain, self._keyed = _Line(store, caps), _Line(store, caps)

    def submit(self, draft: Draft[JobOptions], loop: AbstractEventLoop) -> Future[None]:
        """Enqueue a draft of one job. The future ends when it is durable."""
        return (self._keyed if draft.has_keys else self._plain).submit(draft, loop)


class _Line:
    def __init__(self, store: Store, caps: BacklogCaps) -> None:
        self._store, self._caps = store, caps
        self._waiting: deque[tuple[Draft[JobOptions], Future[None]]] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._running = False

    def submit(self, draft: Draft[JobOptions], loop: AbstractEventLoop) -> Future[None]:
        future: Future[None] = loop.create_future()
        with self._changed:
            self._waiting.append((draft, future))
            if not self._running:
                threading.Thread(target=self._run, name="fairlane-merger", daemon=True).start()
                self._running = True
            self._changed.notify()
        return future

    def _run(self) -> None:
        while batch := self._next_batch():
            failures: Sequence[Exception | None]
            try:
                failures = write(self._store, self._caps, [draft for draft, _ in batch])
            except Exception as error:
                if isinstance(error, StoreUnavailable):
                    # Those who queued up meanwhile would otherwise wait out a second deadline.
                    with self._changed:
                        batch += self._waiting
                        self._waiting.clear()
                failures = [error] * len(batch)
            by_loop: dict[AbstractEventLoop, list[tuple[Future[None], Exception | None]]] = {}
            for (_, future), failure in zip(batch, failures, strict=True):
                by_loop.setdefault(future.get_loop(), []).append((future, failure))
            for loop, outcomes in by_loop.items():
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(_resolve, outcomes)

    def _next_batch(self) -> list[tuple[Draft[JobOptions], Future[None]]]:
        with self._changed:
            self._running = bool(self._changed.wait_for(lambda: self._waiting, _LINGER))
            batch: list[tuple[Draft[JobOptions], Future[None]]] = []
            size = 0
            while self._waiting and len(batch) < MOST_JOBS and size < MOST_BYTES:
                batch.append(self._waiting.popleft())
                size += len(batch[-1][0].payloads[0])
            return batch


def _resolve(outcomes: list[tuple[Future[None], Exception | None]]) -> None:
    for future, failure in outcomes:
        if future.cancelled():
            continue
        if failure:
            future.set_exception(failure)
        else:
            future.set_result(None)
