"""Whether a value that was sent through the codec came out as it went in."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from msgspec import Struct

from fairlane.codec.hooks import is_pydantic


def equal(sent: Any, arrived: Any) -> bool:
    """The quick test, which is enough when it passes."""
    return bool(arrived == sent) and (type(arrived) is type(sent) or not isinstance(sent, Enum))


def difference(sent: Any, arrived: Any, *, any_sequence: bool) -> str | None:
    """The first thing that changed, in words, or None. `any_sequence` lets a list stand for a tuple."""
    if equal(sent, arrived):
        return None
    pairs: list[tuple[Any, Any]] | None = None
    same_type = type(sent) is type(arrived)
    if isinstance(sent, Mapping) and isinstance(arrived, Mapping) and len(sent) == len(arrived):
        pairs = [*zip(sent, arrived, strict=True), *zip(sent.values(), arrived.values(), strict=True)]
    elif _is_list(sent) and _is_list(arrived) and (same_type or any_sequence) and len(sent) == len(arrived):
        pairs = list(zip(sent, arrived, strict=True))
    elif not same_type:
        return f"a {type(sent).__qualname__} would arrive as a {type(arrived).__qualname__}"
    elif sent != sent and arrived != arrived:  # NaN
        return None
    elif isinstance(sent, datetime):  # near a clock change, equal instants in two zones compare unequal
        pairs = [(sent.isoformat(), arrived.isoformat())]
    elif names := _field_names(sent):
        pairs = [(getattr(sent, name, None), getattr(arrived, name, None)) for name in names]
    if pairs is None:
        return f"a value of type {type(sent).__qualname__} would arrive changed"
    return next(filter(None, (difference(*pair, any_sequence=any_sequence) for pair in pairs)), None)


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _field_names(value: Any) -> list[str]:
    if is_dataclass(value):
        return [field.name for field in fields(value)]
    if isinstance(value, Struct):
        return list(value.__struct_fields__)
    if is_pydantic(value.__class__) and hasattr(value, "model_dump"):
        return [*vars(value), "__pydantic_extra__", "__pydantic_private__"]
    return []
