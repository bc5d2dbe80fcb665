"""What is in use of one key of one limit."""

from msgspec import Struct

from fairlane.model.limits import Amount, Amounts


class Hold(Struct, array_like=True):
    """What the jobs under one lease have been admitted with. It ends with the lease."""

    jobs: int = 0
    pending: Amount = 0
    """Of a rate: admitted, and not yet known to have begun. It occupies every window until then."""
    reserved: Amounts = {}


Waiter = tuple[str, int]
"""A lease and a kind of slot. Each has a scheduler of its own, which knows nothing of the others' jobs."""


class Place(Struct, array_like=True):
    """A worker's place in line for a job that did not fit. Later jobs must leave room for it."""

    waiter: Waiter
    cost: Amounts
    expires: int


class Ledger(Struct, omit_defaults=True):
    holds: dict[str, Hold] = {}
    starts: dict[int, Amount] = {}
    """Of a rate: what was started, by an instant that is just after it."""
    window: int = 0
    used: Amounts = {}
    period_end: int | None = None
    passed_soft: bool = False
    line: list[Place] = []
    corrupt: bool = False
    """What was used has been lost."""


class Posting(Struct):
    """Changes to one ledger from one lease's jobs, as they begin, spend and end."""

    released: Hold
    starts: dict[int, Amount] = {}
    charged: Amounts = {}
    """Reservations that become use, because the job reported nothing."""
    spent: Amounts = {}
    """Recorded even if the lease has ended."""
