"""A job's stream: numbered events in its journal, which only its current attempt can add to."""

from itertools import islice
from typing import Any

from msgspec import msgpack

from fairlane.codec.signature import encode_untyped
from fairlane.codec.value import Unfit, ValueCodec
from fairlane.engine import keys, survey
from fairlane.engine.journal import Journal
from fairlane.engine.prepare import too_large
from fairlane.errors import InvalidOption, InvalidResult, StreamFull
from fairlane.model.change import Change
from fairlane.model.journal import MOST_EVENTS, MOST_STREAM_BYTES, Event, Letter
from fairlane.model.state import FINISHED
from fairlane.model.stored import Record
from fairlane.store import Store

_PAGE = 500
_POLL = 1.0


def emit(journal: Journal, value: object) -> None:
    job, encoded, limit = journal.job, encode_untyped("The event", value), journal.runtime.max_payload
    if len(encoded) > limit:
        raise too_large("The event takes", len(encoded), limit)
    with journal.call():
        # What comes before the point of resuming was emitted by the run that was suspended.
        if job.suspension or journal.is_replaying:
            return
        totals = f"{keys.durable(job.id)}emitted"
        if journal.stream is None:
            record = journal.store.read([totals]).get(totals)
            journal.stream = msgpack.decode(record.value, type=tuple[int, int]) if record else (0, 0)
        stream = events, size = journal.stream[0] + 1, journal.stream[1] + len(encoded)
        if events > MOST_EVENTS or size > MOST_STREAM_BYTES:
            limits = f"{MOST_EVENTS:,} events and {MOST_STREAM_BYTES >> 20} MiB"
            raise journal.hopeless(StreamFull(f"A job's stream may hold {limits}, and this one is full."))
        event = Record.new(_key(job.id, events), msgpack.encode(Letter(encoded, job.attempt)))
        journal.stream = None  # if the commit raises, it may or may not have been applied
        journal.commit(
            Change(put=[event, Record.new(totals, msgpack.encode(stream))], news=[keys.journal(job.id)])
        )
        journal.stream = stream


class Reader:
    def __init__(self, store: Store, job_id: bytes, after: object, hint: Any = Any) -> None:
        self.is_over = False
        self.pause = 0.0
        """How long to wait for a hint before reading again."""
        cursor = str(after or 0).strip()
        if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
            raise InvalidOption(f"after must be the id of an event, not {after!r}.")
        self._store, self._job_id, self._after, self._codec = store, job_id, int(cursor), ValueCodec(hint)

    def read(self) -> list[Event]:
        # In this order, so that nothing can follow the last page of a finished job.
        finished = survey.load(self._store, self._job_id).state in FINISHED
        prefix, after = keys.durable(self._job_id, "event"), _key(self._job_id, self._after)
        records = list(islice(self._store.list_records(prefix, _PAGE, after), _PAGE))
        self.is_over = finished and len(records) < _PAGE
        self.pause = 0 if finished or len(records) == _PAGE else _POLL
        events = [self._event(record) for record in records]
        self._after = events[-1].id if events else self._after
        return events

    def _event(self, record: Record) -> Event:
        id, letter = int(record.key[-8:], 16), msgpack.decode(record.value, type=Letter)
        try:
            return Event(id, letter.number, self._codec.decode(letter.value))
        except Unfit as unfit:
            raise InvalidResult(f"Event {id} does not fit its type: {unfit}.") from None


def _key(job_id: bytes, number: int) -> str:
    return f"{keys.durable(job_id, 'event')}{number:08x}"
