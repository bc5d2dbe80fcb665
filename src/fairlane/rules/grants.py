"""What one attempt was admitted with, and the postings that it makes as it begins, spends and ends."""

from collections.abc import Iterator

from msgspec import Struct

from fairlane.model.ledger import Hold, Posting
from fairlane.model.limits import Amounts, Limit
from fairlane.model.time import micros
from fairlane.rules.limits import add, bucket, rate_cost

_MOST_MARGIN = 40_000
_MARGIN_OF_WINDOW = 0.04


class Account(Struct, frozen=True, eq=False):
    """One key of one limit."""

    ledger: str
    """The key of its record."""
    limit: Limit
    key: str | None


class Postings(dict[str, tuple[Account, Posting]]):
    def to(self, account: Account) -> Posting:
        if account.ledger not in self:
            self[account.ledger] = account, Posting(Hold())
        return self[account.ledger][1]


class Grant(Struct, eq=False):
    accounts: tuple[Account, ...]
    cost: Amounts
    begun: tuple[int, int] | None = None
    """When the attempt began, and when it ended if it had by then."""
    spent: Amounts | None = None
    released: bool = False

    def begin(self, postings: Postings, started: int, ended: int) -> None:
        """Move its share of each rate from pending into the window."""
        if self.begun is None:
            self.begun = started, ended
            for account in self._rates():
                posting, amount = postings.to(account), rate_cost(account.limit, self.cost)
                posting.released.pending += amount
                at = self._bucket(account.limit)
                posting.starts[at] = posting.starts.get(at, 0) + amount

    def spend(self, postings: Postings, amounts: Amounts) -> None:
        """Spending draws the reservation down first, so that nothing is counted twice."""
        spent = self.spent = self.spent or {}
        for account in self.accounts:
            for unit in amounts.keys() & account.limit.units:
                posting = postings.to(account)
                covered = 0 if self.released else min(amounts[unit], self._unspent(unit))
                if account.limit.is_budget:
                    add(posting.released.reserved, {unit: covered})
                    covered = 0
                add(posting.spent, {unit: amounts[unit] - covered})
        for unit, amount in amounts.items():
            spent[unit] = spent.get(unit, 0) + amount

    def release(self, postings: Postings, *, lost: bool) -> None:
        """It is charged what it spent, or its reservation if it was lost or reported nothing."""
        if self.released:
            return
        self.released = True
        for account in self.accounts:
            limit, posting = account.limit, postings.to(account)
            posting.released.jobs += 1
            if self.begun is None:
                posting.released.pending += rate_cost(limit, self.cost)
            for unit in limit.units if self.cost else ():
                unspent, reported = {unit: self._unspent(unit)}, unit in (self.spent or ()) and not lost
                if limit.is_budget:
                    add(posting.released.reserved, unspent)
                    if self.begun and not reported:
                        add(posting.charged, unspent)
                elif self.begun and reported:
                    add(posting.starts, {self._bucket(limit): unspent[unit]}, -1)

    def _rates(self) -> Iterator[Account]:
        return (account for account in self.accounts if account.limit.rate)

    def _unspent(self, unit: str) -> float:
        return max(0, self.cost.get(unit, 0) - (self.spent or {}).get(unit, 0))

    def _bucket(self, limit: Limit) -> int:
        # A job's first line runs a little after it begins, and what it calls counts from there.
        assert self.begun
        started, ended = self.begun
        margin = min(_MOST_MARGIN, int(micros(limit.window) * _MARGIN_OF_WINDOW))
        return bucket(limit, min(ended, started + margin))
