"""Quotas and budgets: as users declare them, and in the one form that the engine knows."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from typing import Any, Final, Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec import Struct
from msgspec.structs import replace

from fairlane.errors import InvalidOption, suggestion
from fairlane.model.handlers import Handler, check_handler
from fairlane.model.lane import check_name
from fairlane.model.options import whole_number
from fairlane.model.time import Duration, seconds

Amount = int | float
Amounts = dict[str, Amount]
Period = Literal["hour", "day", "week", "month"]

PER_GROUP: Final = "group"
_ARG: Final = "arg:"


class Limit(Struct, frozen=True, omit_defaults=True):
    """A quota, a budget, or a group's concurrency, which is a quota with no name."""

    name: str
    is_budget: bool = False
    per: str | None = None
    concurrency: int | None = None
    rate: Amount | None = None
    window: float = 0
    unit: str | None = None
    ordered: bool = False
    hard: Amounts = {}
    soft: Amounts = {}
    period: Period | None = None
    tz: str = "UTC"
    fails_on_breach: bool = False
    on_soft_limit: Handler | None = None
    paused_until: int = 0

    @property
    def argument(self) -> str | None:
        return self.per.removeprefix(_ARG) if self.per and self.per != PER_GROUP else None

    @property
    def units(self) -> list[str]:
        return [self.unit] if self.unit else list(self.hard | self.soft)

    def under(self, override: Override) -> Limit:
        return replace(
            self,
            concurrency=override.concurrency or self.concurrency,
            rate=override.rate or self.rate,
            window=override.window or self.window,
            hard=self.hard | override.hard,
            soft=self.soft | override.soft,
            paused_until=max(self.paused_until, override.paused_until),
        )


class Override(Struct, omit_defaults=True):
    """What someone has set at run time, for one key of a limit or for all of them."""

    concurrency: int | None = None
    rate: Amount | None = None
    window: float | None = None
    hard: Amounts = {}
    soft: Amounts = {}
    paused_until: int = 0


@dataclass(frozen=True)
class Arg:
    """For `per=`: each value of the task's argument of this name has the limit to itself."""

    name: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier() and len(self.name.encode()) <= 64):
            raise InvalidOption(f"Arg takes the name of a task's argument, not {self.name!r}.")


@dataclass(frozen=True)
class Quota:
    """At most `concurrency` jobs at once, and `rate` starts in any `window`, across all workers.

    With a `unit`, the rate counts cost instead of starts. `ordered` runs jobs one by one, in enqueue order.
    """

    name: str
    _: KW_ONLY
    concurrency: int | None = None
    rate: float | None = None
    window: Duration | None = None
    unit: str | None = None
    per: Literal["group"] | Arg | None = None
    ordered: bool = False
    limit: Limit = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        name = _check_limit_name(self.name)
        concurrency = 1 if self.ordered and self.concurrency is None else self.concurrency
        if concurrency is None and self.rate is None:
            raise InvalidOption(f'Quota "{name}" limits nothing. Give it a concurrency or a rate.')
        if self.rate is None and (self.window is not None or self.unit is not None):
            raise InvalidOption(f'Quota "{name}" has a window or a unit, but no rate.')
        if self.ordered and concurrency != 1:
            raise InvalidOption(
                f'Quota "{name}" is ordered, so its concurrency must be 1, not {concurrency!r}.'
            )
        limit = Limit(
            name,
            per=_check_per(self.per),
            concurrency=None if concurrency is None else whole_number("concurrency", concurrency),
            rate=None if self.rate is None else check_rate(self.rate, self.unit),
            window=0
            if self.rate is None
            else seconds("window", 1 if self.window is None else self.window, positive=True),
            unit=None if self.unit is None else check_name("unit", self.unit),
            ordered=bool(self.ordered),
        )
        object.__setattr__(self, "limit", limit)


@dataclass(frozen=True)
class Budget:
    """At most `hard` of each unit in each calendar `period`, or in all if there is none."""

    name: str
    _: KW_ONLY
    hard: Mapping[str, float] | None = field(default=None, hash=False)
    soft: Mapping[str, float] | None = field(default=None, hash=False)
    per: Literal["group"] | Arg | None = None
    period: Period | None = None
    tz: str | ZoneInfo = "UTC"
    on_breach: Literal["wait", "fail"] = "wait"
    on_soft_limit: Any = None
    limit: Limit = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        name = _check_limit_name(self.name)
        hard, soft = (
            {} if given is None else check_amounts(what, given, positive=True)
            for what, given in (("hard", self.hard), ("soft", self.soft))
        )
        if not hard and not soft:
            raise InvalidOption(f'Budget "{name}" limits nothing. Give it hard={{"unit": amount}}.')
        if hard:
            check_units(f'The soft limit of budget "{name}"', soft, list(hard))
        if over := [unit for unit in soft if soft[unit] > hard.get(unit, math.inf)]:
            raise InvalidOption(f'Budget "{name}" has a soft limit of {over[0]} that is over its hard limit.')
        if self.on_soft_limit is not None and not soft:
            raise InvalidOption(f'Budget "{name}" has an on_soft_limit task, but no soft limit.')
        limit = Limit(
            name,
            is_budget=True,
            per=_check_per(self.per),
            hard=hard,
            soft=soft,
            period=None if self.period is None else one_of("period", self.period, get_args(Period)),
            tz=check_zone(self.tz),
            fails_on_breach=one_of("on_breach", self.on_breach, ("wait", "fail")) == "fail",
            on_soft_limit=self.on_soft_limit
            and check_handler("on_soft_limit", self.on_soft_limit, "budget", "key"),
        )
        object.__setattr__(self, "limit", limit)


def check_amount(name: str, value: object, *, positive: bool) -> Amount:
    amount = float(value) if isinstance(value, Decimal) else value
    if isinstance(amount, bool) or not isinstance(amount, int | float) or not 0 <= amount < 2**60:
        raise InvalidOption(f"{name} must be a finite number that is not negative, not {value!r}.")
    if positive and not amount:
        raise InvalidOption(f"{name} must be more than zero. To stop jobs, pause them.")
    return int(amount) if isinstance(amount, int) else float(amount)


def check_amounts(name: str, value: object, *, positive: bool = False) -> Amounts:
    if not isinstance(value, Mapping):
        raise InvalidOption(f'{name} must map units to amounts, as in {{"tokens": 100}}, not {value!r}.')
    return {
        check_name("unit", u): check_amount(f"{name}[{u!r}]", n, positive=positive) for u, n in value.items()
    }


def check_rate(value: object, unit: str | None) -> Amount:
    rate = check_amount("rate", value, positive=True)
    if unit is None and rate != int(rate):
        raise InvalidOption(
            f"rate counts starts, so it must be whole, not {value!r}. Lengthen the window instead."
        )
    return rate


def check_units(subject: str, amounts: Mapping[str, object], known: list[str]) -> None:
    if unknown := [unit for unit in amounts if unit not in known]:
        counted = f"The units that are limited: {', '.join(known) or 'none'}."
        raise InvalidOption(
            f'{subject} names the unknown unit "{unknown[0]}".{suggestion(unknown[0], known)} {counted}'
        )


def one_of(name: str, value: object, choices: tuple[str, ...]) -> Any:
    if not isinstance(value, str) or (choice := value.strip().lower()) not in choices:
        raise InvalidOption(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return choice


def check_zone(value: object) -> str:
    name = str(value).strip()
    if name.upper() == "UTC":
        return "UTC"
    try:
        return ZoneInfo(name).key
    except ZoneInfoNotFoundError, ValueError, OSError:
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        raise InvalidOption(
            f'tz "{name}" is not an IANA time zone.{suggestion(name, zones.values())}'
        ) from None


def _check_limit_name(value: object) -> str:
    if len((name := check_name("A limit's name", value)).encode()) > 64:
        raise InvalidOption(f"A limit's name may take 64 bytes, and {name!r} is longer.")
    return name


def _check_per(value: object) -> str | None:
    if isinstance(value, Arg):
        return _ARG + value.name
    if value is None or value == PER_GROUP:
        return value and PER_GROUP
    raise InvalidOption(f'per must be "group" or Arg("name"), not {value!r}.')
