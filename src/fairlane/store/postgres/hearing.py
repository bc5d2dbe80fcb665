"""Hints from PostgreSQL: by LISTEN or, where transaction pooling makes that deaf, by polling."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from fairlane.model.state import READY, SCHEDULED
from fairlane.store import hints
from fairlane.store.contract import Head, Subscription
from fairlane.store.postgres.connections import Connection, Server

Scan = Callable[[int, str, int], list[Head]]

_PROBE_PATIENCE = 0.25
_PROBE_EVERY = 600.0
"""PgBouncer logs a warning for each probe that nobody hears."""
_POLL_EVERY = 0.1
_DUTY = 0.05
"""The most of its time that a process spends on polling."""
_LANES_POLLED = 1000
_STATES = {hints.LANES: READY, hints.DUE: SCHEDULED}


def subscribe(server: Server, channel: str, topics: Sequence[str], scan: Scan) -> Subscription:
    if time.monotonic() < server.deaf_until:
        return Polls(topics, scan)
    with ExitStack() as unless_kept:
        connection = unless_kept.enter_context(closing(server.connect()))
        if connection.is_pooled and not _hears(server, connection, f"{channel}probe"):
            server.deaf_until = time.monotonic() + _PROBE_EVERY
            return Polls(topics, scan)
        connection.run_script("UNLISTEN *;" + "".join(f"LISTEN {channel}{topic};" for topic in topics))
        unless_kept.pop_all()
        return _Notifications(connection, channel)


def _hears(server: Server, connection: Connection, channel: str) -> bool:
    """A pooler passes a LISTEN on to its other clients, so this one is on a channel that stays quiet."""
    connection.run_script(f"LISTEN {channel}")
    server.call(f"NOTIFY {channel}".encode(), [])
    return connection.next_notification(_PROBE_PATIENCE) is not None


class _Notifications:
    def __init__(self, connection: Connection, channel: str) -> None:
        self._connection = connection
        self._channel = channel

    def receive(self, timeout: float) -> tuple[str, str] | None:
        if (notification := self._connection.next_notification(timeout)) and notification.extra:
            return notification.relname.decode().removeprefix(self._channel), notification.extra.decode()
        return None

    def close(self) -> None:
        self._connection.close()


class Polls:
    """Makes up hints: of the lanes whose first job has changed, and that any job may have finished."""

    def __init__(self, topics: Sequence[str], scan: Scan) -> None:
        self._topics, self._scan = topics, scan
        self._heads: dict[str, set[Head]] = {topic: set() for topic in topics if topic in _STATES}
        self._news: deque[tuple[str, str]] = deque()
        self._poll_at = 0.0

    def receive(self, timeout: float) -> tuple[str, str] | None:
        if not self._news:
            time.sleep(max(0, min(timeout, self._poll_at - time.monotonic())))
            if (began := time.monotonic()) >= self._poll_at:
                self._poll()
                self._poll_at = began + max(_POLL_EVERY, (time.monotonic() - began) / _DUTY)
        return self._news.popleft() if self._news else None

    def close(self) -> None:
        """It has no connection of its own."""

    def _poll(self) -> None:
        for topic, known in self._heads.items():
            self._heads[topic] = heads = set(self._scan(_STATES[topic], "", _LANES_POLLED))
            if changed := dict(heads - known):
                self._news += [(topic, message) for message in hints.messages(changed)]
        # Those who wait for results share one read. Each who follows a stream would make one of their own.
        if list(self._topics) == [hints.FINISHED]:
            self._news.append((hints.FINISHED, hints.messages({hints.EVERYTHING: 0})[0]))
