"""How users say what is to happen to a job that repeats another."""

from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from fairlane.errors import InvalidOption
from fairlane.model.lane import check_text
from fairlane.model.limits import one_of
from fairlane.model.time import Duration, micros, seconds


class OnDuplicate(StrEnum):
    """What an enqueue does when its idempotency key is held."""

    RETURN_EXISTING = "return_existing"
    ALLOW_REUSE = "allow_reuse"
    ALLOW_REUSE_ON_FAILURE = "allow_reuse_on_failure"
    NO_REUSE = "no_reuse"


@dataclass(frozen=True)
class Debounce:
    """Run once, `wait` after the last enqueue with this key, and at most `max_wait` after the first."""

    key: str | int | UUID
    wait: Duration
    max_wait: Duration | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", check_key("A Debounce's key", self.key))
        wait = seconds("wait", self.wait)
        if self.max_wait is not None and seconds("max_wait", self.max_wait) < wait:
            raise InvalidOption(f"max_wait ({self.max_wait}) must not be less than wait ({self.wait}).")

    def due(self, first: int, now: int) -> int:
        quiet = now + micros(seconds("wait", self.wait))
        return (
            quiet if self.max_wait is None else min(quiet, first + micros(seconds("max_wait", self.max_wait)))
        )


def check_key(option: str, value: object) -> str:
    if type(value) is str and value.isascii() and value:
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise InvalidOption(f"{option} must be text, a whole number or a UUID, not {value!r}.")
    key = check_text(option, value) if isinstance(value, str) else str(value)
    if not key:
        raise InvalidOption(f"{option} must not be empty.")
    return key


def check_on_duplicate(value: object) -> OnDuplicate:
    if isinstance(value, OnDuplicate):
        return value
    return OnDuplicate(one_of("on_duplicate", value, tuple(map(str, OnDuplicate))))


def check_debounce(value: object) -> Debounce:
    if not isinstance(value, Debounce):
        raise InvalidOption(
            f'debounce must be a Debounce, such as Debounce("user-4", wait=5), not {value!r}.'
        )
    return value
