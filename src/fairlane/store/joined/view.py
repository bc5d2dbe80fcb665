"""What the engine is handed in place of the store."""

from collections.abc import Callable

from fairlane.errors import StoreError
from fairlane.model.change import Change, Verdict
from fairlane.store.contract import Backend
from fairlane.store.front import Store

_MOST_CONFLICTS = 1000


class View(Store):
    """Repeats nothing and announces nothing, and the driver's errors pass through as they are."""

    def __init__(self, store: Store, backend: Backend) -> None:
        self.url, self.namespace, self.backend = store.url, store.namespace, backend
        self.clock, self.now = store.clock, store.now
        self.applied: list[Change] = []
        self._conflicts = 0

    def apply(self, change: Change) -> Verdict:
        verdict = self.backend.apply(change)
        if verdict is Verdict.APPLIED:
            self.applied.append(change)
            return verdict
        self._conflicts += 1
        if self._conflicts == _MOST_CONFLICTS:
            raise StoreError(
                "Could not enqueue: an idempotency key keeps changing hands. Try the transaction again."
            )
        return verdict

    def _call[**P, T](self, doing: str, primitive: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return primitive(*args, **kwargs)
