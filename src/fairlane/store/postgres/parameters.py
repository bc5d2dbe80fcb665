"""Parameters in PostgreSQL's binary form. psycopg's list adapter would be most of a batch's cost."""

from collections.abc import Sequence
from struct import Struct

_BYTEA, _BIGINT, _INTEGER, _TEXT = 17, 20, 23, 25
_header = Struct("!iiiii").pack
"""Dimensions, whether there are NULLs, the elements' type, their number, and the first index."""
_sized_integer, _sized_bigint = Struct("!ii").pack, Struct("!iq").pack

integer = Struct("!i").pack
bigint = Struct("!q").pack


def text(value: str) -> bytes:
    return value.encode()


def integers(values: Sequence[int]) -> bytes:
    return _header(1, 0, _INTEGER, len(values), 1) + b"".join([_sized_integer(4, each) for each in values])


def bigints(values: Sequence[int]) -> bytes:
    return _header(1, 0, _BIGINT, len(values), 1) + b"".join([_sized_bigint(8, each) for each in values])


def byteas(values: Sequence[bytes], type: int = _BYTEA) -> bytes:
    parts = [_header(1, 0, type, len(values), 1)] * (2 * len(values) + 1)
    parts[1::2] = map(integer, map(len, values))
    parts[2::2] = values
    return b"".join(parts)


def texts(values: Sequence[str]) -> bytes:
    return byteas(list(map(str.encode, values)), _TEXT)
