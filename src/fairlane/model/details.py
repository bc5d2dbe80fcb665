"""What the engine keeps with a job beside its arguments: its own options, and its past."""

from traceback import format_exception, format_tb
from typing import Literal

from msgspec import Struct, msgpack

from fairlane.model.graph import Node
from fairlane.model.naming import qualified_name
from fairlane.model.options import RetryPolicy
from fairlane.model.salvage import UNREADABLE

MAX_MESSAGE = 2_000
MAX_TRACEBACK = 16_000
MAX_HISTORY = 50
NEVER = 2**62

Outcome = Literal["succeeded", "failed", "snoozed", "cancelled", "interrupted", "lost", "suspended"]


class Failure(Struct, frozen=True, array_like=True):
    """An exception, reduced to text that any store can keep."""

    type: str
    message: str
    traceback: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type

    @staticmethod
    def of(error: BaseException) -> Failure:
        try:
            message = str(error)
        except BaseException:
            message = "<its __str__ raised>"
        try:
            traceback = "".join(format_exception(error)) if error.__traceback__ else ""
        except BaseException:  # as for an exception whose __getattr__ raises
            traceback = "".join(format_tb(error.__traceback__))
        return Failure(
            printable(type(error).__name__, MAX_MESSAGE),
            printable(message, MAX_MESSAGE),
            printable(traceback, MAX_TRACEBACK),
        )


def lineage(kind: type[BaseException]) -> tuple[str, ...]:
    """The names by which a retry policy can match an exception of this type."""
    return tuple(map(qualified_name, kind.__mro__))


def printable(text: str, limit: int) -> str:
    """`text` with NUL and lone surrogates spelled out, and its middle cut to fit `limit`."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [{len(text) - limit:,} characters cut] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


CORRUPT = Failure(
    "CorruptJob",
    "The job's stored options and history cannot be read. retry() runs it with its task's options.",
)


class Run(Struct, array_like=True, gc=False):
    """One entry of a job's history."""

    attempt: int
    outcome: Outcome
    started: int
    ended: int
    worker: str
    error: Failure | None = None


class Progress(Struct, frozen=True, array_like=True):
    done: int | float
    total: int | float | None = None
    note: str | None = None


class Cause(Struct, frozen=True, array_like=True):
    """What a job was cancelled for depending on."""

    job: bytes
    reason: str
    error: Failure | None
    """None if it was a cancellation."""


class Wait(Struct, frozen=True, array_like=True):
    """The durable call at which a job is suspended."""

    kind: Literal["sleep", "receive", "gather"]
    name: str
    nth: int = 0
    until: int | None = None


class Details(Struct, omit_defaults=True, gc=False):
    history: list[Run] = []
    attempts: int = 0
    """How many attempts have ended and counted."""
    forgiven: int = 0
    """How many of those came before the last `retry()`, and no longer count against the policy."""
    crashes: int = 0
    crashes_alone: int = 0
    progress: Progress | None = None
    reason: str | None = None
    """Why it was cancelled."""
    stop_order: str | None = None
    """The key of the record that tells a worker to stop its cancelled attempt."""

    retry: RetryPolicy | None = None
    timeout: float | None = None
    expires: int | None = None
    """The instant by which it must start, or `NEVER`. None leaves it to the task."""
    has_expiry_timer: bool = False
    scheduled_for: int | None = None
    cost: dict[str, int | float] | None = None
    expected_cost: dict[str, int | float] | None = None
    """What the producer's cost function gave. Workers go by their own."""
    metadata: dict[str, str] = {}
    key: str | None = None
    """The record of its idempotency key, which keeps the job from being pruned before `key_until`."""
    key_until: int = 0
    debounce: str | None = None
    """The record of its debounce key."""
    node: Node | None = None
    cause: Cause | None = None
    wait: Wait | None = None
    """Kept when it resumes, until the attempt ends."""
    has_secrets: bool = False
    """Whether its task takes any, for showing it before a worker has published which they are."""
    revivals: int = 0
    """How often `retry()` has brought it back."""
    snoozes: int = 0
    corrupt: bool = False
    """What was stored could not be read, so the job must not run with what is left of its options."""

    def remember(self, run: Run) -> None:
        self.history.append(run)
        # The first run often shows the original cause, so it is the second that makes way.
        del self.history[1 : max(1, len(self.history) - MAX_HISTORY + 1)]

    def encode(self) -> bytes:
        encoded = _encode(self)
        # msgspec gives a struct of this many fields a long map header, however few of them it writes.
        fields = encoded[2]
        return encoded if fields > 15 else bytes([0x80 | fields]) + encoded[3:] if fields else b""

    @staticmethod
    def decode(data: bytes) -> Details:
        try:
            return _decode(data) if data else Details()
        except UNREADABLE:
            return Details(corrupt=True)


_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Details).decode


def encode_first_success(started: int, ended: int, worker: str) -> bytes:
    """The details of a job with no options whose first run succeeded."""
    return _encode({"history": ((1, "succeeded", started, ended, worker, None),), "attempts": 1})
