"""Walks the store's ready lanes in the background, so that everything runs even if every hint is lost."""

import time

from fairlane.model.lane import LaneFilter, group_prefix_of, past
from fairlane.model.state import READY
from fairlane.scheduler.directory import MOST_LANES_OF_A_GROUP, Directory
from fairlane.store import Store
from fairlane.store.front import PAGE

_PASS_EVERY = 1.0
_DUTY = 0.03
"""The share of its time that a worker spends on pages that teach it nothing."""


class Scanner:
    def __init__(self, store: Store, serves: LaneFilter, directory: Directory) -> None:
        self.next_at = 0.0
        self._store = store
        self._serves = serves
        self._directory = directory
        self._rested_at = 0.0
        self._after = ""
        self._again = False
        self._hurried = True
        self._group, self._seen_in_group = "", 0
        self._bookmarks: dict[str, str] = {}
        """For groups with too many lanes to know at once: where the next pass goes on."""

    def hurry(self) -> None:
        """Something has changed, and no hint says where: make a whole pass, resting little."""
        self._again = bool(self._after)
        self._hurried = True
        self.next_at = min(self.next_at, self._rested_at)

    def step(self) -> None:
        """Read one page."""
        began, known = time.monotonic(), len(self._directory)
        heads = self._store.scan(READY, self._after)
        leap = self._absorb(heads)
        now = time.monotonic()
        gained = len(self._directory) > known
        self._rested_at = now if gained else now + (now - began)
        self.next_at = (
            self._rested_at if gained or self._hurried else now + min(_PASS_EVERY, (now - began) / _DUTY)
        )
        if leap or len(heads) == PAGE:
            self._after = leap or self._serves.resume_after(heads[-1][0])
            # Such a group's other lanes are needed as soon as these have been drained.
            self._again |= gained and bool(leap)
        else:
            if not self._again:
                self.next_at, self._hurried = now + _PASS_EVERY, False
            self._after, self._again, self._group = "", False, ""

    def _absorb(self, heads: list[tuple[str, int]]) -> str | None:
        """Returns where to go on from, if the rest of the page is to be passed over."""
        for key, rank in heads:
            if not (self._group and key.startswith(self._group)):
                self._group, self._seen_in_group = group_prefix_of(key), 0
                if bookmark := self._bookmarks.pop(self._group, None):
                    return bookmark
            self._directory.learn(key, rank, rank)
            self._seen_in_group += 1
            if self._seen_in_group == MOST_LANES_OF_A_GROUP:
                self._bookmarks[self._group] = key
                return past(self._group)
        return None
