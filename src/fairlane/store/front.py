"""The store as the engine uses it: any backend, with deadlines, retries, hints and the clock."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Protocol

from fairlane.errors import LeaseEnded, StoreError, StoreUnavailable, UnsupportedFormat
from fairlane.model.change import Change, Verdict
from fairlane.model.lane import Lane, LaneFilter, escape, past, unescape
from fairlane.model.stored import ABSENT, Record, StoredJob
from fairlane.store.batching import commit_together
from fairlane.store.clock import Clock
from fairlane.store.contract import FORMAT, START, Head, Position, Promoted, Taken, Total, Want
from fairlane.store.hints import LANES, Announcer, Items, Listener, hints_of
from fairlane.store.url import StoreUrl

PAGE = 1000

on_outage: ContextVar[Callable[[StoreUnavailable], None] | None] = ContextVar("fairlane_outage", default=None)
"""Where it is set, it is shown an outage in place of the caller. Unless it raises, the call is repeated."""


class Closeable(Protocol):
    def close(self) -> None: ...


class Store:
    """One namespace of one store. Connects, and creates the schema, at first use.

    Every write is safe to send twice, so a call that meets an outage is repeated until the URL's
    `timeout` has passed. `contract.Backend` says what each primitive means.
    """

    def __init__(self, url: StoreUrl, namespace: str) -> None:
        self.url = url
        self.backend = url.backend(namespace)
        self.clock = Clock(lambda: self._call("read the time", self.backend.now))
        self.now = self.clock.now
        self.announcer = Announcer(self.backend)
        self.namespace = namespace
        self.joiner: Closeable | None = None
        """What `store.joined` keeps between enqueues in callers' transactions."""
        self._opened = False

    def open(self) -> None:
        """Reach the store and check its format."""
        if self._opened:
            return
        self.check_format(self._repeat("open the store", self.backend.migrate))
        self._opened = True

    def check_format(self, found: int) -> None:
        if found > FORMAT:
            raise UnsupportedFormat(
                f'Namespace "{self.namespace}" at {self.url} has format {found}, and this Fairlane knows '
                f"formats up to {FORMAT}. Upgrade Fairlane."
            )

    def apply(self, change: Change) -> Verdict:
        """Commit one change."""
        verdict = self._call("commit", self.backend.apply, change)
        if verdict is Verdict.APPLIED:
            self.announcer.announce(hints_of(change))
        return verdict

    def commit(
        self, changes: Sequence[Change], apply: Callable[[Change], Verdict] | None = None
    ) -> list[Verdict]:
        """Commit each change atomically and by itself."""
        return commit_together(changes, apply or self.apply, self._find_stale)

    def take(self, lease: str, sequence: int, plan: Sequence[Want]) -> Taken:
        taken = self._call("take jobs", self.backend.take, lease, sequence, plan)
        if taken is None:
            raise LeaseEnded(lease)
        return taken

    def peek(self, plan: Sequence[Want]) -> Taken:
        return self._call("look at jobs", self.backend.peek, plan)

    def promote(self, limit: int = PAGE) -> Promoted:
        promoted = self._call("promote due jobs", self.backend.promote, limit)
        self.announcer.announce({LANES: dict(promoted.lanes)})
        return promoted

    def scan(self, state: int, after: str = "", limit: int = PAGE) -> list[Head]:
        return self._call("scan lanes", self.backend.scan, state, after, limit)

    def lanes(
        self, state: int, wanted: LaneFilter, after: str = "", page: int = PAGE
    ) -> Iterator[list[Head]]:
        """Pages of the wanted lanes that have jobs in `state`."""
        while True:
            heads = self.scan(state, after, page)
            yield [head for head in heads if wanted.accepts(Lane.parse(head[0]))]
            if len(heads) < page:
                return
            after = wanted.resume_after(heads[-1][0])

    def search(self, state: int, wanted: LaneFilter, after: str, page: int) -> Iterator[list[str]]:
        """Like `lanes`, but quick also for a rare task among many groups. A lane may turn out empty."""
        if wanted.tasks is None or wanted.groups is not None:
            yield from ([lane for lane, _ in heads] for heads in self.lanes(state, wanted, after, page))
            return
        fragments = [f"/t={escape(task)}/" for task in wanted.tasks]
        while lanes := self._call("search lanes", self.backend.search, state, after, fragments, page):
            yield [lane for lane in lanes if wanted.accepts(Lane.parse(lane))]
            after = wanted.resume_after(lanes[-1])

    def pages(
        self, state: int, lanes: Sequence[str], page: int, after: Position = START
    ) -> Iterator[list[StoredJob]]:
        """All jobs of each lane in turn, fetched as they are needed."""
        while lanes and (jobs := self.find(state, lanes, after, page, page)):
            yield jobs
            if len(jobs) < page:
                return
            lanes, after = lanes[lanes.index(jobs[-1].lane) :], (jobs[-1].rank, jobs[-1].id)

    def find(
        self, state: int, lanes: Sequence[str], after: Position = START, each: int = PAGE, limit: int = PAGE
    ) -> list[StoredJob]:
        return self._call("find jobs", self.backend.find, state, lanes, after, each, limit)

    def get(
        self, ids: Sequence[bytes], *, payload: bool = False, result: bool = False
    ) -> dict[bytes, StoredJob]:
        if not ids:
            return {}
        jobs = self._call("read jobs", self.backend.get, ids, payload=payload, result=result)
        return {job.id: job for job in jobs}

    def totals(self, groups: Iterable[str] | None = None) -> list[Total]:
        """Jobs by state, queue and task: of each of these groups, or of all together."""
        totals = []
        for state, key, jobs in self._counts(groups):
            names = {part[0]: unescape(part[2:]) for part in key.strip("/").split("/")}
            totals.append(Total(state, names["q"], names.get("g", ""), names["t"], jobs))
        return totals

    def counts(self, lanes: LaneFilter) -> dict[int, int]:
        counts: dict[int, int] = {}
        for state, queue, _, task, jobs in self.totals(lanes.groups):
            if (lanes.queues is None or queue in lanes.queues) and (
                lanes.tasks is None or task in lanes.tasks
            ):
                counts[state] = counts.get(state, 0) + jobs
        return counts

    def lane_counts(self, state: int, groups: Iterable[str]) -> dict[str, int]:
        """By these groups' lanes, without their limits' keys."""
        return {key: jobs for each, key, jobs in self._counts(groups) if each == state}

    def read(self, keys: Iterable[str]) -> dict[str, Record]:
        if not (keys := list(keys)):
            return {}
        return {record.key: record for record in self._call("read records", self.backend.read, keys)}

    def list_records(self, prefix: str, page: int = PAGE, after: str = "") -> Iterator[Record]:
        """The records under `prefix`, which ends in a slash, fetched as they are needed."""
        after = after or prefix
        while True:
            records = self._call("list records", self.backend.list_records, [(after, past(prefix))], page)
            yield from records
            if len(records) < page:
                return
            after = records[-1].key

    def first_records(self, prefixes: Collection[str]) -> dict[str, Record]:
        """The first record under each prefix that has any. Its key must hold no further slash."""
        ranges = [(prefix, past(prefix)) for prefix in prefixes]
        records = self._call("list records", self.backend.list_records, ranges, 1) if ranges else []
        return {record.key[: record.key.rindex("/") + 1]: record for record in records}

    def due_records(self, kind: str, until: int, limit: int = PAGE) -> list[Record]:
        return self._call("list due records", self.backend.due_records, kind, until, limit)

    def listen(self, topics: Sequence[str], hear: Callable[[str, Items], None]) -> Listener:
        self.open()
        return Listener(self.backend, topics, hear, self.url.timeout)

    def facts(self) -> dict[str, str]:
        return self._call("read the server's settings", self.backend.facts)

    def tidy(self) -> None:
        self._call("tidy", self.backend.tidy)

    def close(self) -> None:
        joiner, self.joiner = self.joiner, None
        if joiner:
            joiner.close()
        self.announcer.close()
        self.backend.close()

    def _counts(self, groups: Iterable[str] | None) -> list[tuple[int, str, int]]:
        parts = None if groups is None else [f"g={escape(group)}" for group in set(groups)]
        rows = self._call("count jobs", self.backend.counts, parts) if parts != [] else []
        return [row for row in rows if row[2]]

    def _find_stale(self, changes: Sequence[Change]) -> list[bool]:
        merged = Change.merge(changes)
        jobs = self.get([job.id for job in merged.add + merged.jobs_read()])
        found = self.read([*merged.expect, *(record.key for record in merged.create)])
        records = {key: record.version for key, record in found.items()}
        return [
            any(job.id in jobs for job in change.add)
            or any(job.id not in jobs or jobs[job.id].version != job.version for job in change.jobs_read())
            or any(records.get(key, ABSENT) != version for key, version in change.expect.items())
            or any(record.key in records for record in change.create)
            for change in changes
        ]

    def _call[**P, T](self, doing: str, primitive: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if not self._opened:
            self.open()
        return self._repeat(doing, primitive, *args, **kwargs)

    def _repeat[**P, T](self, doing: str, primitive: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        began = time.monotonic()
        pause = 0.01
        while True:
            try:
                return primitive(*args, **kwargs)
            except Exception as error:
                transient = self.backend.is_transient(error)
                if transient is None:
                    raise
                cause = " ".join(str(error).split()) or type(error).__name__
                message = f"Could not {doing} at {self.url}: {cause}"
                if not transient:
                    raise StoreError(message) from error
                # A store that has never answered is more likely a wrong URL than a restart.
                if not self._opened or time.monotonic() + pause - began >= self.url.timeout:
                    if not (hear := on_outage.get()):
                        raise StoreUnavailable(message) from error
                    hear(StoreUnavailable(message))
            time.sleep(pause)
            pause = min(pause * 2, 0.5)
