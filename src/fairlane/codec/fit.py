"""Whether one task's result can be another's argument, by their hints. Only sure misfits are refused."""

import dataclasses
from collections import abc
from collections.abc import Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from fairlane.codec.aliases import expanded
from fairlane.codec.value import Unfit

SCALARS = frozenset({int, float, str, bool, bytes, NoneType})
_SEQUENCES = (list, tuple, set, frozenset, abc.Sequence, abc.MutableSequence, abc.Set, abc.Collection)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


def check(task: str, result: Any, parameter: Any) -> None:
    if parameter is Any and not _is_plain(result):
        raise Unfit(f"the output of {task} is {_show(result)}, which arrives intact only under a type hint")
    if not _fits(result, parameter):
        raise Unfit(f"the output of {task} is {_show(result)}, which cannot fit {_show(parameter)}")


def item_hints(hint: Any, items: Sequence[Any]) -> Sequence[Any]:
    """The hint for each item of a list or a tuple."""
    for member in _members(hint):
        if _is_open(member):
            return [Any] * len(items)
        if _is_named_tuple(member) and len(member._fields) == len(items):
            return [get_type_hints(member).get(name, Any) for name in member._fields]
        if _origin(member) in _SEQUENCES:
            if is_uniform(member):
                return [(*get_args(member), Any)[0]] * len(items)
            if len(get_args(member)) == len(items):
                return get_args(member)
    raise Unfit(f"a list of {len(items)} cannot fit {_show(hint)}")


def entry_hints(hint: Any, key: Any) -> tuple[Any, Any]:
    """The hints for a dict's key, and for its value."""
    for member in _members(hint):
        if is_typeddict(member):
            return str, get_type_hints(member).get(key, Any)
        if _is_open(member) or _origin(member) in _MAPPINGS:
            keys, values = get_args(member) or (Any, Any)
            return keys, values
    raise Unfit(f"a dict cannot fit {_show(hint)}")


def is_uniform(hint: Any) -> bool:
    """Whether all of a sequence's items have one hint."""
    return _origin(hint) is not tuple or not get_args(hint) or ... in get_args(hint)


def _fits(result: Any, parameter: Any) -> bool:
    return any(_member_fits(given, wanted) for given in _members(result) for wanted in _members(parameter))


def _member_fits(given: Any, wanted: Any) -> bool:
    source, target = _origin(given), _origin(wanted)
    if _is_open(given) or _is_open(wanted) or _is_named_tuple(source) or _is_named_tuple(target):
        return True
    if source in _SEQUENCES and target in _SEQUENCES:
        if not (is_uniform(given) or is_uniform(wanted)):
            items = get_args(given), get_args(wanted)
            return len(items[0]) == len(items[1]) and all(map(_fits, *items, strict=True))
        return all(_fits(a, b) for a in _items(given) for b in _items(wanted))
    if source in _MAPPINGS and target in _MAPPINGS:
        return all(map(_fits, get_args(given), get_args(wanted), strict=False))
    if _has_fields(source) and _has_fields(target):
        return True
    if issubclass(source, Enum) != issubclass(target, Enum):
        enum, other = (source, target) if issubclass(source, Enum) else (target, source)
        return any(isinstance(member.value, other) for member in enum)
    if source is bool or target is bool:
        return source is target
    return issubclass(source, target) or issubclass(target, source) or (source, target) == (int, float)


def _is_plain(hint: Any) -> bool:
    """Whether its values are encoded as what they are, and so need no hint to be decoded."""
    return all(
        _is_open(member)
        or _origin(member) in SCALARS
        or (is_typeddict(member) and all(map(_is_plain, get_type_hints(member).values())))
        or (_origin(member) in (list, dict) and all(map(_is_plain, get_args(member))))
        for member in _members(hint)
    )


def _members(hint: Any) -> list[Any]:
    origin = get_origin(hint := expanded(hint))
    if origin is UnionType:
        return [each for member in get_args(hint) for each in _members(member)]
    if origin is Literal:
        return list(map(type, get_args(hint)))
    if origin is Annotated:
        return _members(get_args(hint)[0])
    return _members(hint.__supertype__) if hasattr(hint, "__supertype__") else [hint]


def _origin(hint: Any) -> Any:
    return get_origin(hint) or hint


def _items(hint: Any) -> list[Any]:
    return [item for item in get_args(hint) if item is not ...]


def _is_open(hint: Any) -> bool:
    origin = _origin(hint)
    return hint in (Any, object) or not isinstance(origin, type) or getattr(origin, "_is_protocol", False)


def _is_named_tuple(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def _has_fields(kind: type) -> bool:
    marks = ("__struct_fields__", "model_fields", "__attrs_attrs__")
    return (
        issubclass(kind, abc.Mapping)
        or dataclasses.is_dataclass(kind)
        or any(hasattr(kind, m) for m in marks)
    )


def _show(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
