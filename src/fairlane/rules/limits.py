"""Whether a job fits a limit, and what admitting, running and ending it does to the limit's ledger."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from fairlane.model.details import NEVER, Failure
from fairlane.model.ledger import Hold, Ledger, Place, Posting, Waiter
from fairlane.model.limits import Amount, Amounts, Limit
from fairlane.model.time import SECOND, micros
from fairlane.rules.periods import period_end

_PLACE_KEPT = SECOND // 2
"""How long past its turn a place in line is kept."""
_PLACE_RENEWED = 2 * SECOND
_LONGEST_LINE = 32
_HOLD_CHECKED_AFTER = 3600 * SECOND


class Denial(NamedTuple):
    detail: str
    until: int | None = None
    """When it may lift by itself: None if that depends on running jobs, `NEVER` if it takes a person."""
    shared: bool = True
    """Whether it holds up every job under this key, rather than just this one."""
    in_line: bool = False
    """Whether cheaper jobs could starve this one, so that it needs a place in line."""
    failure: Failure | None = None
    """Set if the job is to fail instead of waiting."""


def add[K](totals: dict[K, Amount], amounts: Mapping[K, Amount], sign: int = 1) -> None:
    for key, amount in amounts.items():
        # Rounded, so that ten costs of 0.1 fit a limit of 1.
        if (total := round(totals.get(key, 0) + sign * amount, 9)) != 0:
            totals[key] = total
        else:
            totals.pop(key, None)


def rate_cost(limit: Limit, cost: Amounts) -> Amount:
    return 0 if limit.rate is None else cost.get(limit.unit, 0) if limit.unit else 1


def bucket(limit: Limit, at: int) -> int:
    """`at`, rounded up so that a window has at most a hundred entries."""
    granule = max(1, micros(limit.window) // 100)
    return at + -at % granule


def leases_in(ledger: Ledger) -> set[str]:
    return {*ledger.holds, *(place.waiter[0] for place in ledger.line)}


def end_holds(ledger: Ledger, leases: Set[str], now: int) -> None:
    """These leases have ended. Their jobs were lost, so each is charged what it reserved."""
    ledger.line = [place for place in ledger.line if place.waiter[0] not in leases]
    for lease in ledger.holds.keys() & leases:
        hold = ledger.holds.pop(lease)
        add(ledger.starts, {now: hold.pending})
        add(ledger.used, hold.reserved)


def kept_until(ledger: Ledger, now: int) -> int | None:
    """When to look at the ledger again, to delete it. None for never; the past if it holds nothing."""
    if ledger.corrupt:
        return None
    if ledger.holds:
        return now + _HOLD_CHECKED_AFTER
    spending = (ledger.period_end or NEVER) if ledger.used else 0
    last = max(spending, *(at + ledger.window for at in ledger.starts), *(p.expires for p in ledger.line), 0)
    return None if last == NEVER else last


class Book:
    """A limit and the ledger of one of its keys, as of one instant."""

    in_window: Amount

    def __init__(self, limit: Limit, key: str | None, ledger: Ledger, now: int) -> None:
        self.limit, self.key, self.ledger, self.now = limit, key, ledger, now
        self.changed = False
        self.freed = False
        """Whether jobs that were waiting may fit sooner than they were told."""
        ledger.corrupt &= limit.is_budget  # a quota's ledger is right again within a window
        ledger.window = micros(limit.window)
        ledger.starts = {
            at: n for at, n in sorted(ledger.starts.items()) if at + ledger.window > now and n > 0
        }
        ledger.line = [place for place in ledger.line if place.expires > now]
        if ledger.period_end is not None and now >= ledger.period_end:
            ledger.used, ledger.passed_soft = {}, False
        ledger.period_end = period_end(limit.period, limit.tz, now) if limit.period else None
        self._recount()

    @property
    def title(self) -> str:
        if not self.limit.name:
            return f'Group "{self.key}"'
        title = f'{"Budget" if self.limit.is_budget else "Quota"} "{self.limit.name}"'
        return title if self.key is None else f'{title} for "{self.key}"'

    def headroom(self) -> float:
        """The most jobs that could be admitted, whatever they cost."""
        limit = self.limit
        slots = limit.concurrency - self.running if limit.concurrency else float("inf")
        return min(slots, limit.rate - self.in_window) if limit.rate and not limit.unit else slots

    def check(self, cost: Amounts, waiter: Waiter | None = None) -> Denial | None:
        limit = self.limit
        if limit.paused_until > self.now:
            return Denial(f"{self.title} is paused.", limit.paused_until)
        if self.ledger.corrupt:
            return Denial(f"{self.title} has lost count, as its record was corrupt. Reset it.", NEVER)
        ahead = self._ahead_of(waiter) if self.ledger.line else {}
        if limit.is_budget:
            return self._check_budget(cost, ahead)
        if limit.rate and (denial := self._check_rate(limit.rate, cost, ahead)):
            return denial
        if limit.concurrency and self.running >= limit.concurrency:
            return Denial(f"{self.title} is at its concurrency of {limit.concurrency:,}.")
        return None

    def admit(self, lease: str, cost: Amounts) -> None:
        if not (hold := self.ledger.holds.get(lease)):
            hold = self.ledger.holds[lease] = Hold()
        self.changed = True
        hold.jobs += 1
        self.running += 1
        if self.limit.is_budget:
            reservation = {unit: cost[unit] for unit in self.limit.units if unit in cost}
            add(hold.reserved, reservation)
            add(self.reserved, reservation)
        elif amount := rate_cost(self.limit, cost):
            hold.pending = round(hold.pending + amount, 9)
            self.in_window = round(self.in_window + amount, 9)

    def waiter_for(self, cost: Amounts) -> Waiter | None:
        """Who is in line for a job of this cost."""
        return next((place.waiter for place in self.ledger.line if place.cost == cost), None)

    def leave_line(self, waiter: Waiter) -> None:
        if any(place.waiter == waiter for place in self.ledger.line):
            self.ledger.line = [place for place in self.ledger.line if place.waiter != waiter]
            self.changed = self.freed = True

    def join_line(self, waiter: Waiter, cost: Amounts, until: int | None) -> None:
        """A waiting worker asks again every second or so, and its place lapses soon after it stops."""
        line = self.ledger.line
        expires = min(until or NEVER, self.now + 2 * _PLACE_RENEWED) + _PLACE_KEPT
        if place := next((place for place in line if place.waiter == waiter), None):
            if place.cost != cost or place.expires < min(expires, self.now + _PLACE_RENEWED):
                place.cost, place.expires, self.changed = cost, expires, True
        elif len(line) < _LONGEST_LINE:
            line.append(Place(waiter, cost, expires))
            self.changed = True

    def post(self, lease: str, posting: Posting) -> None:
        ledger, limit, released = self.ledger, self.limit, posting.released
        was_full = self.limit.concurrency is not None and self.running >= self.limit.concurrency
        before = self._committed()
        if hold := ledger.holds.get(lease):
            hold.jobs -= released.jobs
            hold.pending = round(hold.pending - released.pending, 9)
            add(hold.reserved, released.reserved, -1)
            add(ledger.starts, posting.starts)
            add(ledger.used, posting.charged)
            if hold.jobs <= 0:
                del ledger.holds[lease]
        if limit.is_budget:
            add(ledger.used, posting.spent)
        elif limit.unit:
            add(ledger.starts, {bucket(limit, self.now): posting.spent.get(limit.unit, 0)})
        self._recount()
        after = self._committed()
        refunded = any(after.get(unit, 0) < amount for unit, amount in before.items())
        # Whether a job is to fail, and until when it waits, turns on what has become use.
        self.freed |= refunded or bool(released.jobs and (was_full or limit.is_budget))
        self.changed = True

    def newly_past_soft(self) -> bool:
        """True once a period."""
        ledger = self.ledger
        if ledger.passed_soft or all(
            ledger.used.get(unit, 0) < soft for unit, soft in self.limit.soft.items()
        ):
            return False
        ledger.passed_soft = self.changed = True
        return True

    def reset(self) -> None:
        """Forget what was used. What running jobs hold stays theirs."""
        self.ledger.used, self.ledger.starts, self.ledger.passed_soft = {}, {}, False
        self.ledger.corrupt = False
        self.changed = self.freed = True

    def _recount(self) -> None:
        holds = self.ledger.holds.values()
        self.running = sum(hold.jobs for hold in holds)
        self.pending = round(sum(hold.pending for hold in holds), 9)
        self.in_window = round(sum(self.ledger.starts.values()) + self.pending, 9)
        self.reserved: Amounts = {}
        for hold in holds:
            add(self.reserved, hold.reserved)

    def _committed(self) -> Amounts:
        committed = {"": self.in_window} | self.reserved
        add(committed, self.ledger.used)
        return committed

    def _ahead_of(self, waiter: Waiter | None) -> Amounts:
        ahead: Amounts = {}
        for place in self.ledger.line:
            if place.waiter == waiter:
                break
            add(ahead, place.cost)
        return ahead

    def _check_rate(self, rate: Amount, cost: Amounts, ahead: Amounts) -> Denial | None:
        limit, amount = self.limit, rate_cost(self.limit, cost)
        taken = self.in_window + ahead.get(limit.unit or "", 0)
        if _fits(taken, amount, rate):
            return None
        span = "a second" if limit.window == 1 else f"in {limit.window:g} seconds"
        allowance = f"{rate:,} {limit.unit or ('start' if rate == 1 else 'starts')} {span}"
        if amount > rate:
            return self._never_fits(amount, allowance)
        # If what is pending has to pass too, that takes at least a window from now.
        until = self.now + self.ledger.window
        for at, started in self.ledger.starts.items():
            if _fits(taken := taken - started, amount, rate):
                until = at + self.ledger.window
                break
        return Denial(
            f"{self.title} is at its rate of {allowance}.", until, in_line=bool(limit.unit and amount)
        )

    def _check_budget(self, cost: Amounts, ahead: Amounts) -> Denial | None:
        waiting = None
        for unit, hard in self.limit.hard.items():
            used, amount = self.ledger.used.get(unit, 0), cost.get(unit, 0)
            if amount > hard:
                return self._never_fits(amount, f"{hard:,} {unit}")
            if not _fits(used, amount, hard):
                detail = f"{self.title} has used {used:,} of its {hard:,} {unit}"
                detail += f", and the job needs {amount:,}." if amount else "."
                failure = Failure("BudgetExceeded", detail) if self.limit.fails_on_breach else None
                return Denial(detail, self.ledger.period_end or NEVER, shared=used >= hard, failure=failure)
            if not _fits(used + self.reserved.get(unit, 0) + ahead.get(unit, 0), amount, hard):
                detail = f"{self.title} has the rest of its {hard:,} {unit} reserved by other jobs."
                waiting = Denial(detail, in_line=bool(amount))
        return waiting

    def _never_fits(self, amount: Amount, allowance: str) -> Denial:
        detail = f"{self.title} allows {allowance}, so a cost of {amount:,} can never fit."
        return Denial(detail, NEVER, shared=False, failure=Failure("CostTooHigh", detail))


def _fits(taken: Amount, amount: Amount, most: Amount) -> bool:
    """A job with no cost of its own still needs something to be left."""
    return round(taken + amount, 9) <= most if amount else round(taken, 9) < most
