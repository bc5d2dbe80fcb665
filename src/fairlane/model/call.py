"""A call: a task, its arguments and its options, not yet enqueued."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Generic, Protocol, TypedDict, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from fairlane.errors import InvalidOption, suggestion
from fairlane.model.lane import DEFAULT, Keys, check_name, check_requires, check_text
from fairlane.model.limits import Amounts, check_amounts
from fairlane.model.options import Retry, RetryPolicy, check_priority, check_retry
from fairlane.model.time import Duration, instant, micros, seconds

R_co = TypeVar("R_co", covariant=True)

MAX_METADATA_BYTES = 8192


class Codec(Protocol):
    """Turns a task's arguments and result into bytes and back."""

    def encode(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bytes: ...

    def decode_result(self, data: bytes) -> Any: ...


class Limits(Protocol):
    """A task's limits, as a producer applies them."""

    is_ordered: bool

    def keys(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], group: str) -> Keys: ...

    def cost(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Amounts: ...

    def check_cost(self, cost: object) -> Amounts: ...


class Expiry(Struct, frozen=True):
    micros: int
    is_instant: bool

    @staticmethod
    def check(value: object) -> Expiry:
        if isinstance(value, datetime):
            return Expiry(max(0, instant("expires", value)), is_instant=True)
        return Expiry(micros(seconds("expires", value, positive=True)), is_instant=False)

    def deadline(self, created: int) -> int:
        return self.micros if self.is_instant else created + self.micros


class Using(TypedDict, total=False):
    """The options of one job. None leaves an option as it is."""

    queue: str | None
    priority: int | None
    group: str | None
    delay: Duration | None
    run_at: datetime | None
    expires: Duration | datetime | None
    retry: Retry | None
    timeout: Duration | None
    requires: str | Iterable[str] | None
    metadata: Mapping[str, str] | None
    cost: Mapping[str, float] | None


class JobOptions(Struct, frozen=True):
    """What a producer knows about a job: the task's routing, under the options given to `using`."""

    task: str
    codec: Codec
    task_expires: Expiry | None = None
    limits: Limits | None = None
    queue: str = DEFAULT
    priority: int = 0
    requires: tuple[str, ...] = ()
    group: str | None = None
    delay: float | None = None
    run_at: int | None = None
    expires: Expiry | None = None
    retry: RetryPolicy | None = None
    timeout: float | None = None
    metadata: dict[str, str] | None = None
    cost: Amounts | None = None

    def using(self, given: Mapping[str, object]) -> JobOptions:
        """A copy with the given options, checked."""
        changes = {}
        for name, value in given.items():
            if name not in _CHECKS:
                raise InvalidOption(f'Unknown option "{name}".{suggestion(name, _CHECKS)}')
            if value is not None:
                changes[name] = _CHECKS[name](value)
        if self.limits and "cost" in changes:
            self.limits.check_cost(changes["cost"])
        if "delay" in changes or "run_at" in changes:
            if "delay" in changes and "run_at" in changes:
                raise InvalidOption("Give delay or run_at, not both.")
            changes = {"delay": None, "run_at": None} | changes
        return replace(self, **changes)

    def due(self, now: int) -> int | None:
        """The instant that was asked for, if any."""
        return self.run_at if self.delay is None else now + micros(self.delay)


class Call(Struct, Generic[R_co], eq=False):
    """What `task.bind(...)` returns, for `app.enqueue_many`."""

    options: JobOptions
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<Call of {self.options.task}>"


def _check_metadata(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(
        isinstance(part, str) for pair in value.items() for part in pair
    ):
        raise InvalidOption(f"metadata must map text to text, not {value!r}.")
    text = "".join(name + text for name, text in value.items())
    if (size := len(check_text("metadata", text).encode())) > MAX_METADATA_BYTES:
        raise InvalidOption(f"metadata may take {MAX_METADATA_BYTES:,} bytes, and this takes {size:,}.")
    return {str(name): str(text) for name, text in value.items()}


_CHECKS: dict[str, Callable[[object], Any]] = {
    "queue": lambda value: check_name("queue", value),
    "priority": check_priority,
    "group": lambda value: check_name("group", value),
    "delay": lambda value: seconds("delay", value),
    "run_at": lambda value: instant("run_at", value),
    "expires": Expiry.check,
    "retry": check_retry,
    "timeout": lambda value: seconds("timeout", value, positive=True),
    "requires": check_requires,
    "metadata": _check_metadata,
    "cost": lambda value: check_amounts("cost", value),
}
