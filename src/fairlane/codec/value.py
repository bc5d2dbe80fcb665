"""One value under one type hint. Encoding decodes again, to be sure of what will arrive."""

from collections.abc import Callable
from types import UnionType
from typing import Any, get_args, get_origin

from msgspec import Raw, ValidationError, msgpack, to_builtins

from fairlane.codec.aliases import UNRESOLVED, expanded
from fairlane.codec.compare import difference, equal
from fairlane.codec.hooks import dec_hook, enc_hook
from fairlane.codec.tags import decode_untyped, encode_tagged, tagged, untag

_encode = msgpack.Encoder().encode
_TAKE_ENUMS = (str, int, float, str | None, int | None, float | None)
"""A `StrEnum` or `IntEnum` member fits these hints, and arrives as its value."""


class Unfit(Exception):
    """Why a value cannot be carried. Callers add whose value it is."""


class ValueCodec:
    def __init__(self, hint: Any) -> None:
        self.hint = hint = expanded(hint)
        self._takes_enums = hint in _TAKE_ENUMS
        try:
            self._decoders = [_decoder(hint)]
        except RecursionError:
            raise Unfit("a field in its type hint has an alias that holds itself; use Any there") from None
        except UNRESOLVED as error:
            raise Unfit(f"its type hint needs a name that is not imported at run time ({error})") from None
        except TypeError as error:
            if get_origin(hint) is not UnionType:
                raise Unfit(f"its type hint cannot be decoded ({error})") from None
            # msgspec refuses unions whose members look alike once encoded, so each is tried in turn.
            self._decoders = [decode for member in get_args(hint) for decode in ValueCodec(member)._decoders]

    def encode(self, value: Any) -> bytes:
        try:
            return self._encode_intact(value)
        except Unfit:
            raise
        except Exception as error:
            raise Unfit(explain(error)) from None

    def decode(self, data: bytes | Raw) -> Any:
        try:
            try:
                return self._decode(data)
            except ValidationError:
                # It may have been tagged by a producer that knew no hint.
                return self._decode(_plain(decode_untyped(data)))
        except Exception as error:
            raise Unfit(explain(error)) from None

    def _encode_intact(self, value: Any) -> bytes:
        try:
            plain = _plain(value)
        except OverflowError:
            return self._checked(value, encode_tagged(tagged(value)), self.decode)
        arrived = self._decode(plain)
        if self._takes_enums and arrived == value:
            return plain
        if equal(value, arrived) or not difference(value, arrived, any_sequence=False):
            return plain
        try:
            return self._checked(value, encode_tagged(tagged(value)), self._decode)
        except ValidationError:  # a hint covers what was tagged
            return self._checked(value, plain, self._decode, any_sequence=True)

    def _checked(
        self, value: Any, data: bytes, decode: Callable[[bytes], Any], any_sequence: bool = False
    ) -> bytes:
        arrived = decode(data)
        if change := difference(value, arrived, any_sequence=any_sequence):
            # A list that is given for a tuple has nothing to tag, and arrives as its hint says.
            if (
                self.hint is not Any
                and not difference(value, arrived, any_sequence=True)
                and data == _plain(value)
            ):
                return data
            raise Unfit(f"{change}; it needs a type hint that says exactly what it is")
        return data

    def _decode(self, data: bytes | Raw) -> Any:
        for decode in self._decoders[:-1]:
            try:
                return decode(data)
            except ValidationError:
                continue
        return self._decoders[-1](data)


def explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply, or holds itself"
    if isinstance(error, UnicodeEncodeError):
        return "it holds a lone surrogate, which is not text"
    if isinstance(error, OverflowError):
        return "it holds an integer of more than 64 bits"
    return str(error)


def _decoder(hint: Any) -> Callable[[bytes | Raw], Any]:
    return msgpack.Decoder(hint, dec_hook=dec_hook, ext_hook=untag).decode


def _plain(value: Any) -> bytes:
    # By way of builtins, because a datetime then keeps its offset.
    return _encode(to_builtins(value, builtin_types=(bytes, bytearray, memoryview), enc_hook=enc_hook))
