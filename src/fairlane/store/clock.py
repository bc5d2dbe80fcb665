"""The store's clock, read without a round trip."""

import time
from collections.abc import Callable

from fairlane.model.time import SECOND

_SYNC_EVERY = 30 * SECOND
_ASK_AGAIN_AFTER = SECOND // 10
_TOLERANCE = SECOND // 20


class Clock:
    """Follows the store's time with this machine's monotonic clock, so a wrong wall clock does no harm."""

    def __init__(self, ask_store: Callable[[], int]) -> None:
        self.stepped_at = float("-inf")
        """When the store's clock was last seen to jump, by `time.monotonic()`."""
        self._ask_store = ask_store
        self._offset = 0
        self._synced = -_SYNC_EVERY
        self._wall_offset = 0
        self._last = 0

    def now(self) -> int:
        """Microseconds since 1970 by the store. Each reading is later than the one before."""
        ticks = time.monotonic_ns() // 1000
        # The monotonic clock stands still while the machine sleeps, and only the wall clock shows that.
        slept = abs(time.time_ns() // 1000 - ticks - self._wall_offset) > _TOLERANCE
        if slept or ticks - self._synced >= _SYNC_EVERY:
            return self.sync()
        return self._rising(ticks + self._offset)

    def sync(self) -> int:
        """Like `now`, but asks the store."""
        sent = time.monotonic_ns() // 1000
        stored = self._ask_store()
        # Counting from the reply's arrival puts the estimate a little behind the store, never ahead.
        self._synced = time.monotonic_ns() // 1000
        self._wall_offset = time.time_ns() // 1000 - self._synced
        offset, self._offset = self._offset, stored - self._synced
        if self._synced - sent > _TOLERANCE:
            # A slow reply would put it far behind, and delays that count from it would end early.
            if self._offset < offset <= stored - sent:
                self._offset, stored = offset, self._synced + offset
            else:
                self._synced -= _SYNC_EVERY - _ASK_AGAIN_AFTER
        if offset and abs(offset - self._offset) > SECOND:
            self.stepped_at = time.monotonic()
        if self._last - stored > SECOND:
            self._last = 0  # the store's clock was set back
        return self._rising(stored)

    def from_monotonic(self) -> int:
        """What to add to a `time.monotonic()` reading, in microseconds, to get the store's time."""
        return self._offset

    def _rising(self, reading: int) -> int:
        self._last = reading = max(reading, self._last + 1)
        return reading
