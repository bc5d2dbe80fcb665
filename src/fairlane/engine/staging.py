"""Commits more jobs than one change should hold, still all or none.

The changes are stored as hidden pages, one record flips, and then the pages are published. If the
producer dies, any worker publishes the pages or, if the record never flipped, throws them away.
"""

import logging
import os
from collections.abc import Iterator, Sequence

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.errors import StoreError, StoreUnavailable
from fairlane.model.change import Change, Verdict
from fairlane.model.salvage import salvage
from fairlane.model.stored import Record
from fairlane.model.time import SECOND
from fairlane.store import Store

log = logging.getLogger("fairlane")

ABANDONED_AFTER = 300 * SECOND
HELPED_AFTER = 2 * SECOND
_decode = msgpack.Decoder(Change).decode
_PUBLISH = b"publish"


def commit(store: Store, changes: Sequence[Change], guard: Change | None = None) -> bool:
    """`guard` commits with the flip. If it conflicts, so does the whole, and this returns False."""
    name = os.urandom(12).hex()
    staging, batch = f"{keys.STAGING}/{name}", f"{keys.BATCH}/{name}"
    store.apply(Change(put=[Record.new(staging, due=store.now() + ABANDONED_AFTER)]))
    pages = []
    for number, change in enumerate(changes):
        page = Record.new(f"{keys.pages(batch)}{number:08}", msgpack.encode(change))
        store.apply(Change(put=[page, Record.new(staging, due=store.now() + ABANDONED_AFTER)], lease=staging))
        pages.append((page.key, page.version))
    flip = Change(
        delete=[staging], put=[Record.new(batch, _PUBLISH, store.now() + HELPED_AFTER)], lease=staging
    )
    verdict = store.apply(flip.include(guard or Change()))
    if verdict is Verdict.CONFLICT:
        store.apply(Change(put=[Record.new(staging, due=0)], lease=staging))
        return False
    if verdict is Verdict.FENCED and not _was_flipped(store, batch, changes[-1]):
        raise StoreUnavailable("The enqueue stalled for minutes and was given up. No job was enqueued.")
    try:
        for (key, version), change in zip(pages, changes, strict=True):
            _publish(store, key, version, change)
        store.apply(Change(delete=[batch]))
    except StoreError as error:
        log.warning("The jobs are enqueued, and will appear once a worker has published them. %s", error)
    return True


def is_publishing(store: Store) -> bool:
    """Whether some jobs are enqueued, and cannot be seen yet."""
    return any(store.list_records(f"{keys.BATCH}/", page=1))


def finish_abandoned(store: Store) -> Iterator[None]:
    """Do what dead producers left undone, yielding after each page."""
    now = store.now()
    for staging in store.due_records(keys.STAGING, now):
        discard = Record.new(f"{keys.BATCH}/{keys.name_of(staging.key)}", due=now)
        store.apply(Change(expect={staging.key: staging.version}, delete=[staging.key], put=[discard]))
    for batch in store.due_records(keys.BATCH, now):
        for page in store.list_records(keys.pages(batch.key), page=1):
            change = salvage(_decode, page, "its jobs are lost") if batch.value else None
            _publish(store, page.key, page.version, change or Change())
            yield
        store.apply(Change(delete=[batch.key]))


def _publish(store: Store, page: str, version: int, change: Change) -> None:
    store.apply(Change(expect={page: version}, delete=[page]).include(change))


def _was_flipped(store: Store, batch: str, last: Change) -> bool:
    """Whether a flip whose reply was lost took effect."""
    record = store.read([batch]).get(batch)
    return record.value == _PUBLISH if record else bool(store.get([last.add[0].id]))
