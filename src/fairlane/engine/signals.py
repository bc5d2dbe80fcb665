"""Signals: a numbered mailbox for each name in a job's journal. Each `receive` takes the next."""

from typing import Any

from msgspec import msgpack

from fairlane.codec.signature import encode_untyped
from fairlane.codec.value import Unfit, ValueCodec
from fairlane.engine import bell, keys, survey
from fairlane.engine.journal import Journal
from fairlane.engine.prepare import too_large
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidArguments, InvalidOption, JobFinished, SignalTimeout, StreamFull
from fairlane.model.change import Verdict
from fairlane.model.details import Wait
from fairlane.model.duplicates import check_key
from fairlane.model.ids import id_text
from fairlane.model.journal import MOST_SIGNALS, Letter, Receipt
from fairlane.model.lane import check_name, escape
from fairlane.model.state import FINISHED, STATES
from fairlane.model.stored import Record
from fairlane.model.time import micros, seconds

_READ_AHEAD = 200


def send(runtime: Runtime, job_id: bytes, name: str, value: object, key: object) -> bool:
    """False if a signal with this key was sent before."""
    store, mailbox = runtime.store, _mailbox(job_id, check_name("The name of a signal", name))
    encoded = encode_untyped(f'The signal "{name}"', value)
    if len(encoded) > runtime.max_payload:
        raise too_large(f'The signal "{name}" takes', len(encoded), runtime.max_payload)
    seen = None if key is None else f"{mailbox}key/{keys.bounded(check_key('idempotency_key', key))}"
    head, count = keys.journal(job_id), f"{mailbox}count"
    letter: Record | None = None
    while True:
        records = store.read(filter(None, [head, count, seen, letter.key if letter else None]))
        # A commit whose reply was lost conflicts with itself when it is sent again.
        if letter and letter.key in records and records[letter.key].version == letter.version:
            return True
        if seen in records:
            return False
        job, now = survey.load(store, job_id), store.now()
        if job.state in FINISHED:
            raise JobFinished(f'Job {id_text(job_id)} is {STATES[job.state]}, so it cannot receive "{name}".')
        if (number := int(records[count].value) if count in records else 0) == MOST_SIGNALS:
            raise StreamFull(
                f'Job {id_text(job_id)} has been sent "{name}" {number:,} times, which is the limit.'
            )
        letter = Record.new(f"{mailbox}{number}", msgpack.encode(Letter(encoded, now)))
        change = bell.ring(job, records.get(head), "receive", name, now)
        change.put += [letter, Record.new(count, b"%d" % (number + 1)), *([Record.new(seen)] if seen else [])]
        if store.apply(change) is Verdict.APPLIED:
            return True


def receive(journal: Journal, name: str, hint: Any, timeout: object) -> Any:
    patience = None if timeout is None else micros(seconds("timeout", timeout))
    with journal.call():
        entry, store = journal.enter("receive", name, once=False), journal.store
        try:
            codec = ValueCodec(hint)
        except Unfit as unfit:
            raise journal.hopeless(
                InvalidOption(f'The signal "{name}" cannot be received: {unfit}.')
            ) from None
        nth, number = journal.uses.get(entry, 0), journal.uses.get(f"{entry}/taken", 0)
        where = f"{entry}/{nth}"
        journal.reach(where, Wait("receive", name, nth))
        receipt = msgpack.decode(journal.calls[where], type=Receipt) if where in journal.calls else None
        # After `retry()`, the wait whose timeout failed the job begins again.
        if not receipt or (receipt.timed_out and _failed_at(journal, _timeout(name, nth))):
            until = None if patience is None else store.now() + patience
            receipt = Receipt(until, refused=receipt.refused if receipt else 0)
            journal.keep(where, msgpack.encode(receipt))
        wait, number = Wait("receive", name, nth, receipt.until), number + receipt.refused
        letter = None if receipt.timed_out else _collect(journal, wait, number)
        try:
            value = codec.decode(letter.value) if letter else None
        except Unfit as unfit:
            receipt.refused += 1
            journal.keep(where, msgpack.encode(receipt))
            raise InvalidArguments(
                f'A signal "{name}" was passed over, as it does not fit: {unfit}.'
            ) from None
        journal.uses[entry], journal.uses[f"{entry}/taken"] = nth + 1, number + bool(letter)
        if letter:
            return value
        if not receipt.timed_out:
            receipt.timed_out = True
            journal.keep(where, msgpack.encode(receipt))
        raise journal.hopeless(_timeout(name, nth))


def _collect(journal: Journal, wait: Wait, number: int) -> Letter | None:
    """None if the time has run out. Suspends the job if it has not."""
    store, head = journal.store, keys.journal(journal.job.id)
    mailbox = _mailbox(journal.job.id, wait.name)
    if (key := f"{mailbox}{number}") not in journal.letters:
        # A job that receives in a loop replays every earlier signal each time that it resumes.
        ahead = [f"{mailbox}{each}" for each in range(number, number + min(number + 1, _READ_AHEAD))]
        journal.letters |= (records := store.read([head, *ahead]))
        if key not in records:
            if not wait.until or store.clock.sync() < wait.until:
                journal.suspend(wait, records[head].version)
            # One may have come between that look and the deadline.
            journal.letters |= store.read([key])
    if record := journal.letters.pop(key, None):
        letter = msgpack.decode(record.value, type=Letter)
        return letter if not wait.until or letter.number <= wait.until else None
    return None


def _timeout(name: str, nth: int) -> SignalTimeout:
    return SignalTimeout(f'No signal "{name}" came in time{f" for receive number {nth + 1}" if nth else ""}.')


def _failed_at(journal: Journal, timeout: SignalTimeout) -> bool:
    """Whether the last run ended by letting this out."""
    error = journal.details.history[-1].error if journal.details.history else None
    return error is not None and (error.type, error.message) == (type(timeout).__name__, str(timeout))


def _mailbox(job_id: bytes, name: str) -> str:
    return f"{keys.durable(job_id, 'signal')}{escape(name)}/"
