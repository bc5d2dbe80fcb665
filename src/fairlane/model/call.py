"""A call: a task, its arguments and its options, not yet enqueued."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Protocol, Self, TypedDict, cast
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from fairlane.errors import InvalidOption, InvalidWorkflow, check_options
from fairlane.model.duplicates import Debounce, OnDuplicate, check_debounce, check_key, check_on_duplicate
from fairlane.model.lane import DEFAULT, Keys, check_name, check_requires, check_text
from fairlane.model.limits import Amounts, check_amounts
from fairlane.model.options import Retry, RetryPolicy, check_priority, check_retry, whole_number
from fairlane.model.placeholders import First, Output
from fairlane.model.time import Duration, instant, micros, seconds

MAX_METADATA_BYTES = 8192


class Codec(Protocol):
    """Turns a task's arguments and result into bytes and back."""

    @property
    def has_secrets(self) -> bool: ...

    def encode(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bytes: ...

    def decode_result(self, data: bytes) -> Any: ...


class Limits(Protocol):
    """A task's limits, as a producer applies them."""

    is_ordered: bool

    @property
    def reads_arguments(self) -> bool: ...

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
    idempotency_key: str | int | UUID | None
    on_duplicate: OnDuplicate | None
    key_ttl: Duration | None
    debounce: Debounce | None
    connection: Any


class JobSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The options that are stored with a job. A schedule keeps them for the jobs that it is yet to make."""

    task_expires: Expiry | None = None
    delay: float | None = None
    run_at: int | None = None
    expires: Expiry | None = None
    retry: RetryPolicy | None = None
    timeout: float | None = None
    metadata: dict[str, str] | None = None
    cost: Amounts | None = None
    expected_cost: Amounts | None = None

    def due(self, now: int) -> int | None:
        """The instant that was asked for, if any."""
        return self.run_at if self.delay is None else now + micros(self.delay)

    def storable(self) -> JobSettings:
        return JobSettings(**{name: getattr(self, name) for name in JobSettings.__struct_fields__})


class JobOptions(JobSettings, frozen=True):
    """What a producer knows about a job: the task's routing, under the options given to `using`."""

    task: str
    codec: Codec
    limits: Limits | None = None
    queue: str = DEFAULT
    priority: int = 0
    requires: tuple[str, ...] = ()
    group: str | None = None
    idempotency_key: str | None = None
    on_duplicate: OnDuplicate | None = None
    key_ttl: float | None = None
    debounce: Debounce | None = None
    connection: Any = None

    def using(self, given: Mapping[str, object]) -> JobOptions:
        """A copy with the given options, checked."""
        check_options("option", given, _CHECKS)
        changes = {name: _CHECKS[name](value) for name, value in given.items() if value is not None}
        if self.limits and "cost" in changes:
            self.limits.check_cost(changes["cost"])
        if "delay" in changes or "run_at" in changes:
            if "delay" in changes and "run_at" in changes:
                raise InvalidOption("Give delay or run_at, not both.")
            changes = {"delay": None, "run_at": None} | changes
        return replace(self, **changes)


class Call[R](Struct, eq=False):
    """What `task.bind(...)` returns: for `app.enqueue_many`, a schedule, or a node of a workflow."""

    options: JobOptions
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    predecessors: tuple[Call[Any] | First, ...] = ()

    def __repr__(self) -> str:
        return f"<Call of {self.options.task}>"

    @property
    def output(self) -> R:
        """Stands for this call's result, among the arguments of another `bind`."""
        return cast(R, Output(self))

    def after(self, *others: Any) -> Self:
        """Make this call wait for other calls, or a `first(...)`, to succeed. Returns this call."""
        flat = [each for other in others for each in (other if isinstance(other, list | tuple) else [other])]
        self.predecessors += tuple(
            each if isinstance(each, First) else _call_in("after", each) for each in flat
        )
        return self


def first[R](k: int, *, of: Iterable[Call[R]], cancel_rest: bool = True) -> list[R]:
    """Stands for the results of whichever `k` of the calls succeed first, in that order."""
    calls = [_call_in("first", each) for each in of]
    if whole_number("k", k) > len(calls):
        raise InvalidWorkflow(f"first({k}) needs at least {k} calls, and was given {len(calls)}.")
    if len(set(calls)) < len(calls):
        raise InvalidWorkflow("first() was given the same call twice. Bind the task again for a second job.")
    return cast(list[R], First(k, calls, cancel_rest))


def _call_in(where: str, value: object) -> Call[Any]:
    call = value._call if isinstance(value, Output) else value
    if not isinstance(call, Call):
        raise InvalidWorkflow(f"{where}() takes calls made by task.bind(...), not {value!r}.")
    return call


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
    "idempotency_key": lambda value: check_key("idempotency_key", value),
    "on_duplicate": check_on_duplicate,
    "key_ttl": lambda value: seconds("key_ttl", value),
    "debounce": check_debounce,
    "connection": lambda value: value,
}
