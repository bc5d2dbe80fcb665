"""The limits that one task is under: which keys a call falls under, and what it costs."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from msgspec import json, to_builtins

from fairlane.codec.secrets import is_secret_name
from fairlane.errors import InvalidOption, suggestion
from fairlane.model.lane import Keys, Lane, escape
from fairlane.model.limits import PER_GROUP, Amounts, Budget, Limit, Quota, check_amounts, check_units
from fairlane.model.parameters import unevaluated_signature

MOST_KEYS = 4
_LONGEST_KEY = 64
ORDER = "#"
"""Starts the label of a lane's key that says which ordered quota its jobs stand in line for."""

_is_secret_name = cache(is_secret_name)

Cost = Mapping[str, float] | Callable[..., Mapping[str, float]]


def key_text(value: object, argument: str = "") -> str:
    """An argument's value as a limit's key, so that 17 and "17" are one. A long one is its digest.

    So is a secret, since keys are shown in explanations and on the dashboard.
    """
    unwrap = getattr(value, "get_secret_value", None)
    value = unwrap() if unwrap else value
    plain = (
        value
        if type(value) in (str, int)
        else to_builtins(value, enc_hook=str, order="sorted", str_keys=True)
    )
    if isinstance(plain, float) and plain.is_integer():
        plain = int(plain)
    text = str(plain) if isinstance(plain, str | int) else json.encode(plain).decode()
    is_long = len(text) * 4 > _LONGEST_KEY and len(escape(text).encode()) > _LONGEST_KEY
    if is_long or text.startswith("#") or unwrap or _is_secret_name(argument):
        return "#" + hashlib.sha256(text.encode()).hexdigest()[:40]
    return text


def is_digest(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch("#[0-9a-f]{40}", value) is not None


class TaskLimits:
    def __init__(self, task: str, function: Callable[..., Any], declared: object, cost: Cost | None) -> None:
        self._task = task
        self._signature = unevaluated_signature(function)
        self.limits = _check_limits(declared)
        self.units = list(dict.fromkeys(unit for limit in self.limits for unit in limit.units))
        self._arguments = sorted({limit.argument for limit in self.limits if limit.argument})
        self._ordered = [limit for limit in self.limits if limit.ordered]
        self.labels = {*self._arguments, *(ORDER + limit.name for limit in self._ordered)}
        """What a lane of this task must have keys for."""
        self.is_ordered = bool(self._ordered)
        self._check_arguments()
        self._cost_function = cost if callable(cost) else None
        self.fixed_cost = {} if cost is None or callable(cost) else self.check_cost(cost)
        self._cost_takes = self._check_cost_function()

    @property
    def reads_arguments(self) -> bool:
        return self._cost_function is not None

    def check_cost(self, cost: object) -> Amounts:
        amounts = check_amounts("cost", cost)
        check_units(f"The cost of {self._task}", amounts, self.units)
        return amounts

    def cost(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Amounts:
        if not self._cost_function:
            return self.fixed_cost
        if self._cost_takes is None:
            return self.check_cost(self._cost_function(*args, **kwargs))
        values = self._by_name(args, kwargs)
        return self.check_cost(self._cost_function(**{name: values[name] for name in self._cost_takes}))

    def lacks_keys(self, lane: Lane) -> bool:
        return bool(self.labels - dict(lane.keys).keys())

    def keys(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], group: str) -> Keys:
        if not self.labels:
            return ()
        values = self._by_name(args, kwargs) if self._arguments else {}
        keys = {name: key_text(values[name], name) for name in self._arguments}
        for limit in self._ordered:
            per_group = key_text(group) if limit.per == PER_GROUP else ""
            keys[ORDER + limit.name] = keys[limit.argument] if limit.argument else per_group
        return tuple(sorted(keys.items()))

    def _by_name(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def _check_arguments(self) -> None:
        names = [name for name, each in self._signature.parameters.items() if not str(each).startswith("*")]
        for limit in self.limits:
            if limit.argument and limit.argument not in names:
                raise InvalidOption(
                    f'Limit "{limit.name}" is per Arg("{limit.argument}"), but {self._task}'
                    f"({', '.join(names)}) has no such argument.{suggestion(limit.argument, names)}"
                )
        if len(self.labels) > MOST_KEYS:
            raise InvalidOption(
                f"{self._task} may have {MOST_KEYS} Args and ordered quotas in all, not more."
            )

    def _check_cost_function(self) -> list[str] | None:
        """The task's arguments that the function names, or None if it takes the call as it is."""
        if not self._cost_function:
            return None
        if inspect.iscoroutinefunction(self._cost_function):
            raise InvalidOption(f"The cost function of {self._task} must be a plain function, not async.")
        if not self.units:
            raise InvalidOption(f"{self._task} has a cost, but no budget or quota that counts a unit.")
        takes, has = unevaluated_signature(self._cost_function).parameters, self._signature.parameters
        if all(name in has and each.kind in _NAMED for name, each in takes.items()):
            return list(takes)
        if len(takes) != len(has) and all(each.kind in _NAMED for each in takes.values()):
            stranger = next(name for name in takes if name not in has)
            raise InvalidOption(
                f'The cost function takes "{stranger}", but {self._task}({", ".join(has)}) has no such '
                f"argument.{suggestion(stranger, has)}"
            )
        return None


_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _check_limits(declared: object) -> tuple[Limit, ...]:
    limits: dict[str, Limit] = {}
    for each in declared if isinstance(declared, Iterable) and not isinstance(declared, str) else [declared]:
        if not isinstance(each, Quota | Budget):
            raise InvalidOption(f"limits takes Quota and Budget objects, not {each!r}.")
        remember_limit(limits, each.limit)
    return tuple(limits.values())


def remember_limit(known: dict[str, Limit], limit: Limit) -> None:
    if known.setdefault(limit.name, limit) != limit:
        raise InvalidOption(
            f'Two different limits are named "{limit.name}". Tasks that share one must agree on it.'
        )
