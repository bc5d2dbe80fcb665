"""The option values that users construct."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from msgspec import Struct

from fairlane.errors import InvalidOption
from fairlane.model.lane import HIGHEST_PRIORITY
from fairlane.model.naming import qualified_name
from fairlane.model.time import Duration, seconds

ExceptionTypes = type[BaseException] | Iterable[type[BaseException]]


class Priority(IntEnum):
    LOW = -50
    NORMAL = 0
    HIGH = 50
    CRITICAL = 100


def check_priority(value: object) -> int:
    return whole_number("priority", value, least=-HIGHEST_PRIORITY, most=HIGHEST_PRIORITY)


def whole_number(name: str, value: object, *, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidOption(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


class RetryPolicy(Struct, frozen=True, array_like=True):
    """A `Retry` as it is stored: seconds, and exception types by name."""

    attempts: int
    backoff: float
    max_backoff: float
    on: tuple[str, ...] | None
    except_on: tuple[str, ...]


@dataclass(frozen=True)
class Retry:
    """How a failing job is retried. `attempts` counts the first; the wait doubles, with jitter."""

    attempts: int = 10
    backoff: Duration = 2
    max_backoff: Duration = 3600
    on: ExceptionTypes | None = None
    except_on: ExceptionTypes = ()

    def __post_init__(self) -> None:
        self.policy()

    def policy(self) -> RetryPolicy:
        return RetryPolicy(
            whole_number("attempts", self.attempts),
            seconds("backoff", self.backoff),
            seconds("max_backoff", self.max_backoff),
            None if self.on is None else _type_names("on", self.on),
            _type_names("except_on", self.except_on),
        )


def check_retry(value: object) -> RetryPolicy:
    if not isinstance(value, Retry):
        raise InvalidOption(f"retry must be a Retry, such as Retry(attempts=3), not {value!r}.")
    return value.policy()


def _type_names(option: str, given: object) -> tuple[str, ...]:
    types = given if isinstance(given, tuple | list | set | frozenset) else [given]
    for each in types:
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise InvalidOption(f"{option} must be an exception type or a tuple of them, not {each!r}.")
    return tuple(map(qualified_name, types))


@dataclass(frozen=True)
class Retention:
    """How long finished jobs are kept. `None` keeps them until someone deletes them."""

    succeeded: Duration | None = 86_400
    cancelled: Duration | None = 86_400
    failed: Duration | None = None

    def __post_init__(self) -> None:
        self.seconds_by_state()

    def seconds_by_state(self) -> dict[str, float]:
        return {state: seconds("retention", kept) for state, kept in vars(self).items() if kept is not None}
