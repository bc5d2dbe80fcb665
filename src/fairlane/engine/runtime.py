"""An app's settings, and its link to the store in this process."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from fairlane.engine.controls import BacklogCaps
from fairlane.engine.merger import Merger
from fairlane.engine.tails import Tails
from fairlane.engine.watch import Watcher
from fairlane.model.call import JobOptions
from fairlane.model.draft import Draft
from fairlane.model.options import Retention
from fairlane.model.schedule import Definition
from fairlane.registry import Registry
from fairlane.store import Store
from fairlane.store.url import StoreUrl

log = logging.getLogger("fairlane")

DEFAULT_URL = "sqlite:///fairlane.db"
_UNOBSERVED = nullcontext()


class Link:
    """What holds connections and threads, and so cannot be carried over a fork."""

    def __init__(self, url: StoreUrl, namespace: str) -> None:
        self.pid = os.getpid()
        self.store = Store(url, namespace)
        self.watcher = Watcher(self.store)
        self.tails = Tails(self.store)
        self.backlog_caps = BacklogCaps(self.store)
        self.merger = Merger(self.store, self.backlog_caps)


@dataclass(eq=False)
class Runtime:
    url: str | StoreUrl | None = field(repr=False)
    namespace: str
    registry: Registry
    max_payload: int
    retention: Retention
    schedules: dict[str, Definition] = field(default_factory=dict)
    """Those that are declared in code."""
    around_enqueue: Callable[[Draft[JobOptions]], AbstractContextManager[None]] | None = None
    """For tracing. It may change the draft's options."""
    clock: Callable[[], int] | None = None
    """For tests: stands in for a SQLite store's."""
    _link: Link | None = None

    @property
    def link(self) -> Link:
        link = self._link
        return link if link and link.pid == os.getpid() else self._connect()

    @property
    def store(self) -> Store:
        return self.link.store

    def enqueueing(self, draft: Draft[JobOptions]) -> AbstractContextManager[None]:
        return self.around_enqueue(draft) if self.around_enqueue and draft.ids else _UNOBSERVED

    def close(self) -> None:
        link, self._link = self._link, None
        if link and link.pid == os.getpid():
            link.watcher.close()
            link.tails.close()
            link.store.close()

    def _connect(self) -> Link:
        with _connecting.setdefault(os.getpid(), threading.Lock()):
            if self._link and self._link.pid == os.getpid():
                return self._link
            if self._link:
                # The parent's connections are dropped unclosed, as closing would end its sessions.
                self._link.store.announcer.abandon()
            self._link = Link(self._resolve_url(), self.namespace)
            if self.clock:
                self._link.store.backend.now = self.clock  # type: ignore[method-assign]
            return self._link

    def _resolve_url(self) -> StoreUrl:
        if not isinstance(self.url, StoreUrl):
            given = (os.environ.get("FAIRLANE_URL", "").strip() or None) if self.url is None else self.url
            self.url = StoreUrl.parse(DEFAULT_URL if given is None else given)
            if given is None:
                log.warning(
                    "Fairlane keeps its jobs in %s. Set FAIRLANE_URL to choose.", self.url.location[1:]
                )
        return self.url


# By process, because a fork can copy a lock that another thread holds.
_connecting: dict[int, threading.Lock] = {}
