"""Parameters in PostgreSQL's binary form. psycopg's list adapter would be most of a batch's cost."""

from collections.abc import Sequence
from struct import Struct, pack

_BYTEA, _BIGINT, _INTEGER, _TEXT = 17, 20, 23, 25
_array_header = Struct("!iiiii").pack

integer = Struct("!i").pack
bigint = Struct("!q").pack


def text(value: str) -> bytes:
    return value.encode()


def integers(values: Sequence[int]) -> bytes:
    return _numbers(_INTEGER, "i", 4, values)


def bigints(values: Sequence[int]) -> bytes:
    return _numbers(_BIGINT, "q", 8, values)


def byteas(values: Sequence[bytes]) -> bytes:
    parts = [b""] * (2 * len(values))
    parts[::2] = map(integer, map(len, values))
    parts[1::2] = values
    return _header(_BYTEA, values) + b"".join(parts)


def texts(values: Sequence[str]) -> bytes:
    if not values:
        return _header(_TEXT, values)
    # A batch repeats a few lanes many times over.
    framed = {value: integer(len(encoded := value.encode())) + encoded for value in set(values)}
    return _header(_TEXT, values) + b"".join(map(framed.__getitem__, values))


def _numbers(oid: int, code: str, width: int, values: Sequence[int]) -> bytes:
    if not values or values.count(values[0]) == len(values):
        return _header(oid, values) + (pack(f"!i{code}", width, values[0]) * len(values) if values else b"")
    element = Struct(f"!i{code}").pack
    return _header(oid, values) + b"".join([element(width, value) for value in values])


def _header(oid: int, values: Sequence[object]) -> bytes:
    return _array_header(1, 0, oid, len(values), 1)
