"""Commits a change that must not be made twice, and finds out for certain whether it was."""

import os
import threading
import time
from collections.abc import Callable

from fairlane.engine import keys
from fairlane.errors import StoreUnavailable
from fairlane.model.change import Change, Verdict
from fairlane.model.stored import Record
from fairlane.model.time import SECOND
from fairlane.store import Store

_KEPT = 86_400 * SECOND
_thread = threading.local()


class Committer:
    """For one thread, and for changes that conflict with themselves.

    After a lost reply, a conflict may be with one's own write, which others have since written over.
    So each change also writes a receipt, which only this committer writes.
    """

    def __init__(self, store: Store, keep_trying: Callable[[StoreUnavailable], bool]) -> None:
        self._store = store
        self._keep_trying = keep_trying
        self._key = f"{keys.RECEIPT}/{os.urandom(12).hex()}"

    def __call__(self, change: Change) -> Verdict:
        receipt = Record.new(self._key, due=self._store.now() + _KEPT)
        with_receipt = Change(put=[receipt], lease=change.lease).include(change)
        while True:
            try:
                if (verdict := self._store.apply(with_receipt)) is Verdict.APPLIED:
                    return verdict
                found = self._store.read([self._key]).get(self._key)
                return Verdict.APPLIED if found and found.version == receipt.version else verdict
            except StoreUnavailable as error:
                if not self._keep_trying(error):
                    raise
                time.sleep(0.25)


def committer_of_thread(store: Store) -> Committer:
    """For a caller with none of its own. It is kept, so that its calls share one receipt."""
    if getattr(_thread, "store", None) is not store:
        _thread.store, _thread.committer = store, Committer(store, lambda outage: False)
    committer: Committer = _thread.committer
    return committer
