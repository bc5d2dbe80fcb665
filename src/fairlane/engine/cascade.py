"""Carries successes, failures and retries along a graph's edges, a bounded stretch at a time.

A success is counted once, by a bounded add, so workers do not conflict on a wide fan-in. Any other news
makes its target look at the inputs' real states, which are read after the target. The target is then
written even if nothing changes, which fences whoever decided from older states.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import msgpack

from fairlane.engine import bell, keys
from fairlane.engine.graph_view import Results, View, inputs_in
from fairlane.model.change import Change, Increment
from fairlane.model.details import NEVER, Cause, Details
from fairlane.model.draft import MOST_BYTES
from fairlane.model.duty import CHANGE, SPARE, SUCCESS, Duty, on_itself
from fairlane.model.graph import HEAD, JOINS, Head, id_at, index_of, size_of, split
from fairlane.model.salvage import salvage
from fairlane.model.state import CANCELLED, READY, WAITING
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import micros
from fairlane.rules.endings import Next, when_due
from fairlane.rules.graphs import FRONT, Standing
from fairlane.store import Store

_decode_head = msgpack.Decoder(Head).decode
_MOST_TARGETS = 2000
_WAVE_COST = 8
"""A wave's reads count as this many targets, which bounds the time spent on a long chain."""


class _News(NamedTuple):
    succeeded: list[bytes]
    changed: list[bytes]


class Cascade:
    """Used once. `known` jobs are as the same commit leaves them, with their results."""

    def __init__(self, store: Store, known: Mapping[bytes, StoredJob]) -> None:
        self._store, self._now, self._view = store, store.now(), View(store, known)
        self._queue: deque[Duty] = deque()
        self._later: list[Duty] = []
        self._counts: dict[str, Increment] = {}
        self._parents: dict[bytes, str] = {}
        self._records: dict[str, Record] = {}
        self._room = MOST_BYTES

    def run(self, duties: Iterable[Duty]) -> tuple[Change, list[Duty]]:
        """The change, and the duties that it leaves."""
        self._queue += duties
        room = _MOST_TARGETS
        while self._queue and room > 0 and self._room > 0:
            wave = self._next_wave(room)
            room -= len(wave) + _WAVE_COST
            self._visit(wave)
        return self._change(), [*self._queue, *self._later]

    def _next_wave(self, room: int) -> dict[bytes, _News]:
        wave: dict[bytes, _News] = {}
        while self._queue and len(wave) < room:
            duty = self._queue.popleft()
            targets, rest = split(duty.targets, room - len(wave))
            if rest:
                self._queue.appendleft(Duty(duty.kind, duty.subject, rest))
            for start, stop in targets:
                for index in range(start, stop):
                    if not (news := wave.get(target := id_at(duty.subject, index))):
                        news = wave[target] = _News([], [])
                    news[duty.kind].append(duty.subject)
        return wave

    def _visit(self, wave: Mapping[bytes, _News]) -> None:
        jobs = self._view.jobs(id for id in wave if index_of(id) < JOINS)
        read = [(job, Details.decode(job.details)) for job in jobs.values()]
        held = [(job, details) for job, details in read if details.node and details.node.inputs]
        self._view.met_corruption |= any(details.corrupt for _, details in read)
        counted = [job.id for job, details in held if wave[job.id].succeeded and _need(details) > 1]
        gates = [id for id in wave if index_of(id) >= JOINS]
        heads = [keys.graph(id) for id in gates if index_of(id) == HEAD]
        self._records = self._store.read([*map(keys.gate, counted + gates), *heads])
        blamed = {details.cause.job for job, details in held if details.cause and wave[job.id].changed}
        standings = self._view.standings(blamed.union(*(news.changed for news in wave.values())))
        due = [
            (job, details) for job, details in held if self._visit_job(job, details, wave[job.id], standings)
        ]
        self._release(due)
        for id in gates:
            if index_of(id) == HEAD:
                self._visit_head(id, wave[id])
            else:
                self._visit_join(id, wave[id], standings)

    def _visit_job(
        self, job: StoredJob, details: Details, news: _News, standings: Mapping[bytes, Standing]
    ) -> bool:
        """Returns whether it is to be released."""
        assert details.node
        doomed = job.state == CANCELLED and details.cause is not None
        complete = self._count(job.id, len(news.succeeded), _need(details))
        standing: Standing = complete
        if not complete:
            if not news.changed:
                return False
            others = (standings[id] for id in news.changed if id != job.id)
            standing = next((each for each in others if isinstance(each, Cause)), False)
            if standing is False and (doomed or job.id in news.changed):
                standing = self._view.standing_of_all(job.id, details.node.inputs)
        if job.state != WAITING and not doomed:
            self._move(job, Next(job.state, job.at, job.rank), details)
        elif details.node.is_cleanup and standing is True:
            self._view.drop(job)
        elif standing is True or (details.node.is_cleanup and standing is not False):
            return True
        elif isinstance(standing, Cause) and not doomed:
            self._doom(job, details, standing)
        elif isinstance(standing, Cause) and details.cause and isinstance(standings[details.cause.job], bool):
            # What it blamed has been retried, and something else still dooms it.
            self._queue.append(Duty(CHANGE, job.id, details.node.feeds))
            self._doom(job, details, standing)
        elif standing is False and doomed:
            self._move(job, Next(WAITING, self._now, self._now), details)
        else:
            self._move(job, Next(job.state, job.at, job.rank), details)
        return False

    def _visit_join(self, id: bytes, news: _News, standings: Mapping[bytes, Standing]) -> None:
        if not (join := self._view.open_join(id, self._records.get(keys.gate(id)))):
            return
        was_lost = join.is_lost
        join.losers -= {index_of(each) for each in news.succeeded + news.changed}
        join.losers |= {index_of(each) for each in news.changed if isinstance(standings[each], Cause)}
        join.winners = [*join.winners, *map(index_of, news.succeeded)][: join.k]
        if join.is_won:
            self._queue.append(Duty(SUCCESS, id, join.feeds))
            self._later += [Duty(SPARE, id, join.spare)] if join.spare else []
        if join.is_lost != was_lost:
            self._queue.append(Duty(CHANGE, id, join.feeds))

    def _visit_head(self, id: bytes, news: _News) -> None:
        if not (record := self._records.get(keys.graph(id))):
            return
        if not (head := salvage(_decode_head, record, "the job that gathers it looks for itself")):
            self._view.met_corruption = True
            return
        if not head.parent or not (
            self._count(id, len(news.succeeded), size_of(head.results)) or news.changed
        ):
            return
        if self._parents.setdefault(head.parent, head.name) != head.name:  # one ring to a commit
            self._later.append(on_itself(CHANGE, id))

    def _count(self, id: bytes, successes: int, need: int) -> bool:
        """Returns whether these are the last."""
        if need == 1 or not successes:
            return successes == need
        key = keys.gate(id)
        step = self._counts.setdefault(key, Increment(key, 0, high=need - 1))
        step.by += successes
        if complete := (self._records[key].number if key in self._records else 0) + step.by >= need:
            self._counts[key] = Increment(key, step.by, low=need)
        return complete

    def _release(self, due: Sequence[tuple[StoredJob, Details]]) -> None:
        templated = [job.id for job, details in due if details.node and details.node.is_template]
        templates = self._store.get(templated, payload=True)
        wanted = [each for id in templated if id in templates for each in inputs_in(templates[id])]
        results = Results(self._view, wanted)
        for job, details in due:
            node, payload = details.node, b""
            assert node
            if node.is_template:
                if self._room <= 0 or job.id not in templates:
                    self._later.append(on_itself(CHANGE, job.id))
                    continue
                if isinstance(filled := results.fill(job.id, templates[job.id].payload), Cause):
                    self._doom(job, details, filled)
                    continue
                payload = filled
                self._room -= len(payload)
            start = (details.scheduled_for or 0) if node.delay is None else self._now + micros(node.delay)
            # A workflow keeps the place in line that it had when it was enqueued.
            rank = FRONT if node.is_handler else job.rank
            to = when_due(start, self._now) if start > self._now else Next(READY, self._now, rank)
            node.inputs, node.is_template, node.delay = [], False, None
            self._move(job, to, details, payload)

    def _doom(self, job: StoredJob, details: Details, cause: Cause) -> None:
        details.cause, details.reason = cause, cause.reason
        self._move(job, Next(CANCELLED, self._now, self._now), details)

    def _move(self, job: StoredJob, to: Next, details: Details, payload: bytes = b"") -> None:
        if to.state != CANCELLED:
            details.cause = details.reason = None
            if job.state == CANCELLED:  # as for a job that is retried itself
                details.expires = NEVER
        if (to.state == CANCELLED) != (job.state == CANCELLED) and details.node:
            self._queue.append(Duty(CHANGE, job.id, details.node.feeds))
        self._view.move(job, to, details.encode(), payload)

    def _change(self) -> Change:
        change = self._view.change().include(Change(increment=list(self._counts.values())))
        heads = self._store.read(map(keys.journal, self._parents))
        for id, parent in self._view.jobs(self._parents).items():
            change.include(
                bell.ring(parent, heads.get(keys.journal(id)), "gather", self._parents[id], self._now)
            )
        return change


def _need(details: Details) -> int:
    return size_of(details.node.inputs) if details.node else 0
