"""What a backend provides. `Store` adds what they all share: batching, retries, hints and the clock."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fairlane.model.change import Change, Verdict
from fairlane.model.stored import Record, StoredJob

FORMAT = 1
"""The version of the stored format that this code reads and writes."""

MAX_TAKE_BYTES = 16 * 2**20
"""A take stops soon after its payloads pass this size."""

Head = tuple[str, int]
"""A lane's key, and the rank of its first job."""

Position = tuple[int, bytes]
"""A rank and an id: a place in a lane."""

START: Position = (0, b"")


class Want(NamedTuple):
    """One line of a take's plan."""

    lane: str
    jobs: int
    floor: int = 0
    """Ranks below this may be passed over, which lets a store skip its dead index entries."""
    after: bytes = b""
    """So may ids up to this one, at the floor's own rank. Jobs that fell due together all have one rank."""


class Taken(NamedTuple):
    jobs: list[StoredJob]
    """With payloads, in the plan's order and then by rank."""
    heads: dict[str, int]
    """The next rank in each planned lane that still has ready jobs."""


class Promoted(NamedTuple):
    lanes: list[Head]
    """The lanes that got ready jobs, and the lowest rank that each got."""
    next_due: int | None


class Total(NamedTuple):
    state: int
    queue: str
    group: str
    """Empty where groups are not told apart."""
    task: str
    jobs: int


class Subscription(Protocol):
    def receive(self, timeout: float) -> tuple[str, str] | None:
        """The next topic and message, or None if none comes in time."""

    def close(self) -> None: ...


class Backend(Protocol):
    """Thread-safe and synchronous. Errors are the client library's own, unless it can name the cause."""

    def is_transient(self, error: Exception) -> bool | None:
        """Whether a repeat of the failed call could succeed. None for an error that is not the store's."""

    def migrate(self) -> int:
        """Create the schema if there is none, safely among racing processes. Returns the format found."""

    def now(self) -> int: ...

    def apply(self, change: Change) -> Verdict:
        """Apply all of the change or none, serializably. No job or record is written twice in it."""

    def take(self, lease: str, sequence: int, plan: Sequence[Want]) -> Taken | None:
        """Move each lane's first ready jobs to running, with `at` set to `sequence`. None if fenced.

        The lease's record keeps the last sequence as its number. A take that does not raise it is a
        replay: it takes nothing, and returns the jobs that are still running from the first time. A take
        that finds nothing need not be recorded.
        """

    def peek(self, plan: Sequence[Want]) -> Taken:
        """What a take of this plan would find, left as it is."""

    def promote(self, limit: int) -> Promoted:
        """Make due jobs ready: the `limit` longest due and the `limit` most recently due.

        Working from both ends keeps one tenant's flood from holding up what falls due after it.
        """

    def scan(self, state: int, after: str, limit: int) -> list[Head]:
        """The lanes past `after` that have jobs in `state`, in key order."""

    def find(
        self, state: int, lanes: Sequence[str], after: Position, each: int, limit: int
    ) -> list[StoredJob]:
        """Up to `each` jobs of each lane in turn, by rank, without payloads. `after` is in the first lane."""

    def get(self, ids: Sequence[bytes], *, payload: bool, result: bool) -> list[StoredJob]:
        """The jobs that exist, in any order."""

    def counts(self, parts: Sequence[str] | None) -> list[tuple[int, str, int]]:
        """States, keys, and how many jobs they have, which may be none. It reads no job.

        With None, a key is the first and fourth parts of lanes' keys. Otherwise it is the key of lanes whose
        third part is one of `parts`, up to any "k=".
        """

    def search(self, state: int, after: str, fragments: Sequence[str], limit: int) -> list[str]:
        """Lanes past `after`, in key order, until there are none left.

        No lane that has jobs in `state` and holds one of the fragments is passed over. Others may come too.
        """

    def read(self, keys: Sequence[str]) -> list[Record]:
        """The records that exist, in any order, as of one moment."""

    def list_records(self, ranges: Sequence[tuple[str, str]], each: int) -> list[Record]:
        """The first records between each two keys, in key order."""

    def due_records(self, kind: str, until: int, limit: int) -> list[Record]:
        """The records of a kind that are due by `until`, earliest first."""

    def publish(self, topic: str, message: str) -> None:
        """Tell the topic's subscribers, if it can be done. A message is under 7,900 bytes."""

    def subscribe(self, topics: Sequence[str]) -> Subscription: ...

    def facts(self) -> dict[str, str]:
        """The `server`, its `version`, and those of its settings that bear on the safety of jobs."""

    def tidy(self) -> None:
        """Background upkeep, which workers call every few seconds."""

    def close(self) -> None: ...
