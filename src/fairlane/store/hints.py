"""Hints: best-effort news of what changed. They make things prompt; nothing depends on them."""

import atexit
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from fairlane.model.change import Change
from fairlane.model.state import READY, SCHEDULED, SUCCEEDED
from fairlane.store.contract import Backend

log = logging.getLogger("fairlane.store")

LANES = "lanes"
"""The keys of lanes that got ready jobs, each with the lowest rank that it got."""
DUE = "due"
"""The keys of lanes that got scheduled jobs, each with the earliest due time."""
FINISHED = "finished"
"""The ids, in hex, of jobs that finished or were deleted."""
RECORDS = "records"
"""What commits gave as their `news`: the keys of records, or prefixes that stand for several."""
EVERYTHING = "*"
"""Sent in place of too many items, and on connecting: look at everything."""

Items = dict[str, int]
Hints = dict[str, Items]

_MOST_ITEMS = 2000
_MOST_FINISHED = 200
_MESSAGE_BYTES = 7_800
_GAP = 0.004
_QUIET_TIMEOUTS = 2


def hints_of(change: Change) -> Hints:
    written = change.add + [after for _, after in change.move]
    ended = [job for job in written if job.state >= SUCCEEDED] + change.remove
    return {
        LANES: _lowest({}, [(job.lane, job.rank) for job in written if job.state == READY]),
        DUE: _lowest({}, [(job.lane, job.at) for job in written if job.state == SCHEDULED]),
        FINISHED: {EVERYTHING: 0} if len(ended) > _MOST_FINISHED else {job.id.hex(): 0 for job in ended},
        RECORDS: dict.fromkeys(change.news, 0),
    }


def _lowest(items: Items, more: Iterable[tuple[str, int]]) -> Items:
    for name, number in more:
        if name not in items or number < items[name]:
            items[name] = number
    return items


class Announcer:
    """Sends a hint at once when things are quiet, and a few milliseconds' worth together when not.

    Hints travel apart from commits: PostgreSQL runs notifying commits one at a time, server-wide.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._pending: Hints = {}
        self._quiet_at = 0.0
        self._trailing = False
        self._sending = threading.Lock()

    def announce(self, hints: Hints) -> None:
        with self._lock:
            for topic, items in hints.items():
                if items:
                    _lowest(self._pending.setdefault(topic, {}), items.items())
            if self._trailing or not self._pending:
                return
            if time.monotonic() < self._quiet_at:
                with contextlib.suppress(RuntimeError):  # no thread starts while the interpreter exits
                    threading.Thread(target=self._trail, name="fairlane-announcer", daemon=True).start()
                    self._trailing = True
                    atexit.register(self.flush)
                    return
        self.flush()

    def flush(self) -> None:
        with self._lock:
            pending, self._pending = self._pending, {}
            self._quiet_at = time.monotonic() + _GAP
        try:
            for topic, items in pending.items():
                for message in messages(items):
                    self._backend.publish(topic, message)
        except Exception as error:
            log.debug("Dropped a hint: %s", error)

    def close(self) -> None:
        """Waits for a hint that is on its way, which would otherwise connect to a closed store again."""
        with self._sending:
            self.flush()

    def abandon(self) -> None:
        """In a forked child: what is pending is the parent's to send."""
        atexit.unregister(self.flush)

    def _trail(self) -> None:
        while True:
            time.sleep(_GAP)
            with self._lock:
                if not self._pending:
                    self._trailing = False
                    atexit.unregister(self.flush)
                    return
            with self._sending:
                self.flush()


def messages(items: Items) -> list[str]:
    if len(items) > _MOST_ITEMS or EVERYTHING in items:
        items = {EVERYTHING: 0}
    pages: list[list[str]] = [[]]
    room = _MESSAGE_BYTES
    for name, number in items.items():
        item = f"{number} {name}"
        size = len(item.encode()) + 1
        if size > room:
            pages.append([])
            room = _MESSAGE_BYTES
        pages[-1].append(item)
        room -= size
    return ["\n".join(page) for page in pages]


class Listener:
    """Passes hints to `hear(topic, items)` on a thread of its own, and reconnects by itself."""

    def __init__(
        self, backend: Backend, topics: Sequence[str], hear: Callable[[str, Items], None], timeout: float
    ) -> None:
        self._relisten_after = _QUIET_TIMEOUTS * timeout
        self._backend = backend
        self._topics = topics
        self._hear = hear
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="fairlane-listener", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen()
            except Exception as error:
                log.debug("Lost hints, and will listen again: %s", error)
                self._closed.wait(0.5)

    def _listen(self) -> None:
        with contextlib.closing(self._backend.subscribe(self._topics)) as subscription:
            for topic in self._topics:
                self._hear(topic, {EVERYTHING: 0})
            heard = time.monotonic()
            # A connection that died silently looks like a quiet one, so a quiet one is replaced.
            while not self._closed.is_set() and time.monotonic() - heard < self._relisten_after:
                if hint := subscription.receive(0.5):
                    heard = time.monotonic()
                    lines = (line.partition(" ") for line in hint[1].split("\n"))
                    self._hear(hint[0], {name: int(number) for number, _, name in lines})
