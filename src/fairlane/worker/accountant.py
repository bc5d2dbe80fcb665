"""Posts to the limits' ledgers as this worker's jobs begin, spend and end."""

import threading
from collections import deque
from collections.abc import Callable

from fairlane.engine.ledgers import Books, revise_books
from fairlane.model.attempt import LOST
from fairlane.model.change import Change, Verdict
from fairlane.model.details import NEVER
from fairlane.model.limits import Amounts
from fairlane.model.time import SECOND
from fairlane.rules.grants import Postings
from fairlane.store import Store, hints
from fairlane.worker.claims import Claim, Ended


class Accountant:
    """Notes may be left from any thread. `post` runs on the settler's."""

    def __init__(
        self, store: Store, commit: Callable[[Change], Verdict], hear: Callable[[str, hints.Items], None]
    ) -> None:
        self.turn = threading.Lock()
        """Held while this worker writes to ledgers, so that it does not conflict with itself."""
        self._store, self._commit, self._hear = store, commit, hear
        self._notes: deque[tuple[Claim, Amounts | None, Callable[[], None] | None]] = deque()
        self._unposted: dict[str, Postings] = {}
        """By lease. They outlast a store's outage."""
        self._to_answer: list[Callable[[], None]] = []

    def has_work(self) -> bool:
        return bool(self._notes or self._unposted)

    def note(
        self, claim: Claim, spent: Amounts | None = None, recorded: Callable[[], None] | None = None
    ) -> None:
        """The job has begun, and may have spent."""
        self._notes.append((claim, spent, recorded))

    def post(self, ended: Ended) -> None:
        """Each grant is released once, however often this is called."""
        offset = self._store.clock.from_monotonic()
        for _ in range(len(self._notes)):
            claim, spent, recorded = self._notes.popleft()
            if claim.grant:
                postings = self._postings(claim)
                if not claim.grant.released:
                    claim.grant.begin(postings, int(claim.begun * SECOND) + offset, NEVER)
                if spent:
                    claim.grant.spend(postings, spent)
            self._to_answer += [recorded] if recorded else []
        for claim, ending in ended:
            if claim.grant and not claim.grant.released:
                postings = self._postings(claim)
                if ending.started:
                    started = int(ending.started * SECOND) + offset
                    claim.grant.begin(postings, started, started + int(ending.seconds * SECOND))
                claim.grant.release(postings, lost=ending.kind == LOST)
        for lease, postings in list(self._unposted.items()):
            if postings:
                self._write(lease, postings)
            del self._unposted[lease]
        while self._to_answer:
            self._to_answer.pop()()

    def _postings(self, claim: Claim) -> Postings:
        if claim.job.lease not in self._unposted:
            self._unposted[claim.job.lease] = Postings()
        return self._unposted[claim.job.lease]

    def _write(self, lease: str, postings: Postings) -> None:
        def edit(books: Books) -> None:
            for ledger, (_, posting) in postings.items():
                books[ledger].post(lease, posting)

        with self.turn:
            applied = revise_books(
                self._store, (each for each, _ in postings.values()), edit, self._commit, lease
            )
        # This worker's own lanes need not wait for the hint to come round.
        if applied.news:
            self._hear(hints.RECORDS, dict.fromkeys(applied.news, 0))
