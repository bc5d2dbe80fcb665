"""Carries tuples, sets, UUIDs and the like through places that have no type hint, as extension types."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from msgspec import convert, msgpack, to_builtins

from fairlane.codec.hooks import enc_hook

# A type's place here is its code in the stored format.
_TAGGED: tuple[type, ...] = (tuple, set, frozenset, UUID, Decimal, datetime, date, time, timedelta, int)
_COLLECTIONS = _TAGGED[:3]
TUPLE = _TAGGED.index(tuple)


def tagged(value: Any) -> Any:
    """`value`, with what MessagePack would flatten wrapped in tags."""
    kind = type(value)
    if kind is list:
        return [tagged(item) for item in value]
    if kind is dict:
        return {
            _Key(tagged(key)) if type(key) in _TAGGED else key: tagged(item) for key, item in value.items()
        }
    if kind not in _TAGGED or (kind is int and -(2**63) <= value < 2**64):
        return value
    inner = tagged(list(value)) if kind in _COLLECTIONS else hex(value) if kind is int else to_builtins(value)
    return msgpack.Ext(_TAGGED.index(kind), encode_tagged(inner))


def untag(code: int, data: memoryview) -> Any:
    kind, inner = _TAGGED[code], decode_untyped(data)
    return kind(inner) if kind in _COLLECTIONS else int(inner, 16) if kind is int else convert(inner, kind)


class _Key:
    """Lets a tag, which has no hash, be a key."""

    def __init__(self, value: Any) -> None:
        self.value = value


encode_tagged = msgpack.Encoder(
    enc_hook=lambda value: value.value if isinstance(value, _Key) else enc_hook(value)
).encode
decode_untyped = msgpack.Decoder(ext_hook=untag).decode
