"""A call's arguments and result.

A payload is a MessagePack array of the positional arguments or, when there are keywords, a map from
positions and names. So a stored job fits a changed function just when the call itself would.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import NoneType, SimpleNamespace
from typing import Any, get_type_hints

from msgspec import Raw, msgpack

from fairlane.codec.aliases import UNRESOLVED
from fairlane.codec.secrets import is_secret
from fairlane.codec.tags import decode_untyped, encode_tagged, tagged
from fairlane.codec.value import Unfit, ValueCodec, explain
from fairlane.errors import InvalidArguments, InvalidResult

_SCALARS = (int, str, float, bool, bytes)
_SHORT_ARRAY = 0x90
_MOST_SHAPES = 256
_encode = msgpack.Encoder().encode
_split = msgpack.Decoder(list[Raw] | dict[int | str, Raw]).decode

Slot = int | str
"""An argument's position or keyword."""
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class SignatureCodec:
    """Reads its function's hints at first use, when the names in them are more likely to be defined."""

    def __init__(self, task: str, function: Callable[..., Any], stub: SignatureCodec | None = None) -> None:
        """Producers encode by the `stub`'s hints, so those stand wherever `function` has none."""
        self._task = task
        self._stub = stub
        self._function = function
        self._shapes: dict[tuple[Slot, ...], list[tuple[str, ValueCodec]]] = {}
        # Calls of a few positional scalars are the common case, and take one pass. By the array's header.
        self._quick: dict[int, Callable[[bytes], tuple[Any, ...]]] = {}

    def encode(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bytes:
        if not kwargs and (decode := self._quick.get(_SHORT_ARRAY + len(args))):
            try:
                if decode(payload := _encode(args)) == args:
                    return payload
            except Exception:
                pass  # the long way names the argument
        slots = (*range(len(args)), *kwargs)
        parts = []
        for (name, codec), value in zip(self.shape(slots), (*args, *kwargs.values()), strict=True):
            try:
                parts.append(Raw(codec.encode(value)))
            except Unfit as unfit:
                raise InvalidArguments(
                    f'Argument "{name}" of {self._task} cannot be sent: {unfit}.'
                ) from None
        return _join(slots, parts)

    def decode(self, payload: bytes) -> Arguments:
        try:
            if decode := self._quick.get(payload[0]):
                return decode(payload), {}
        except Exception:
            pass  # the long way names the argument
        try:
            split = _split(payload)
        except Exception as error:
            raise InvalidArguments(f"The stored arguments of {self._task} are corrupt: {error}.") from None
        parts: dict[Slot, Raw] = dict(enumerate(split)) if isinstance(split, list) else split
        args, kwargs = [], {}
        for (name, codec), (slot, part) in zip(self.shape(tuple(parts)), parts.items(), strict=True):
            try:
                value = codec.decode(part)
            except Unfit as unfit:
                raise InvalidArguments(f'Argument "{name}" does not fit {self._task}: {unfit}.') from None
            if isinstance(slot, int):
                args.append(value)
            else:
                kwargs[slot] = value
        return tuple(args), kwargs

    def encode_result(self, value: Any) -> bytes:
        if value is None:
            return b""
        try:
            return self.result.encode(value)
        except Unfit as unfit:
            raise InvalidResult(f"The result of {self._task} cannot be stored: {unfit}.") from None

    def decode_result(self, data: bytes) -> Any:
        try:
            return self.result.decode(data) if data else None
        except Unfit as unfit:
            raise InvalidResult(f"The stored result does not fit {self._task}: {unfit}.") from None

    @cached_property
    def has_secrets(self) -> bool:
        parameters = self.signature.parameters.values()
        return any(is_secret(each.name, self.resolve(each.annotation)) for each in parameters)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self._function, annotation_format=Format.FORWARDREF)

    @cached_property
    def result(self) -> ValueCodec:
        hint = self.resolve(self.signature.return_annotation)
        if hint is Any and self._stub:
            return self._stub.result
        # A job that has done its work is not failed for returning something under `-> None`.
        return ValueCodec(Any if hint is NoneType else hint)

    def shape(self, slots: tuple[Slot, ...]) -> list[tuple[str, ValueCodec]]:
        """Each argument's name and codec, for calls that fill these slots."""
        if (shape := self._shapes.get(slots)) is not None:
            return shape
        try:
            bound = self.signature.bind(
                *(slot for slot in slots if isinstance(slot, int)),
                **{slot: slot for slot in slots if isinstance(slot, str)},
            )
        except TypeError as error:
            raise InvalidArguments(
                f"The arguments do not fit {self._task}{self.signature}: {error}."
            ) from None
        by_slot: dict[Slot, tuple[str, ValueCodec]] = {}
        hints = []
        for name, filled in bound.arguments.items():
            parameter = self.signature.parameters[name]
            hint = self.resolve(parameter.annotation)
            try:
                codec = ValueCodec(hint | None if parameter.default is None and hint is not Any else hint)
            except Unfit as unfit:
                raise InvalidArguments(
                    f'Argument "{name}" of {self._task} cannot be sent: {unfit}.'
                ) from None
            for slot in filled if isinstance(filled, tuple | dict) else [filled]:
                by_slot[slot] = slot if isinstance(slot, str) else name, codec
                if hint is Any and self._stub:
                    with suppress(InvalidArguments):
                        by_slot[slot] = self._stub.shape(slots)[slots.index(slot)]
                hints.append(hint)
        if len(slots) < 16 and slots == tuple(range(len(slots))) and all(hint in _SCALARS for hint in hints):
            self._quick[_SHORT_ARRAY + len(slots)] = msgpack.Decoder(tuple[tuple(hints)]).decode  # type: ignore[misc]
        shape = [by_slot[slot] for slot in slots]
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes[slots] = shape
        return shape

    def resolve(self, annotation: Any) -> Any:
        if annotation is inspect.Signature.empty:
            return Any
        function = inspect.unwrap(self._function)
        names = getattr(function, "__globals__", {})
        own = {each.__name__: each for each in getattr(function, "__type_params__", ())}
        try:
            return get_type_hints(
                SimpleNamespace(__annotations__={"_": annotation}), names, own, include_extras=True
            )["_"]
        except UNRESOLVED:
            # Imported only for type checkers. Whatever then needs the hint to arrive intact is refused.
            return Any


class UntypedCodec:
    """For a task that is known only by its name. The worker decodes by its own hints."""

    has_secrets = False

    def __init__(self, task: str) -> None:
        self._task = task

    def encode(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bytes:
        slots = (*range(len(args)), *kwargs)
        names = (f'"{slot}"' if isinstance(slot, str) else slot + 1 for slot in slots)
        parts = [
            Raw(encode_untyped(f"Argument {name} of {self._task}", value))
            for name, value in zip(names, (*args, *kwargs.values()), strict=True)
        ]
        return _join(slots, parts)

    def decode_result(self, data: bytes) -> Any:
        return decode_untyped(data) if data else None


def encode_untyped(subject: str, value: Any) -> bytes:
    """For a reader that has hints of its own, or none."""
    try:
        return encode_tagged(tagged(value))
    except Exception as error:
        raise InvalidArguments(f"{subject} cannot be sent: {explain(error)}.") from None


def _join(slots: tuple[Slot, ...], parts: list[Raw]) -> bytes:
    has_keywords = bool(slots) and isinstance(slots[-1], str)
    return _encode(dict(zip(slots, parts, strict=True)) if has_keywords else parts)
