"""Arguments that hold placeholders, and the filling in of results, which needs no task's code.

A template is a tree. A leaf is an encoded value or, for a placeholder, the index of its job or join. A
branch is a list that starts with its kind.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from msgspec import Raw, msgpack

from fairlane.codec import fit
from fairlane.codec.signature import SignatureCodec
from fairlane.codec.tags import TUPLE
from fairlane.codec.value import Unfit, ValueCodec
from fairlane.errors import InvalidArguments, InvalidWorkflow
from fairlane.model.call import Call
from fairlane.model.placeholders import First, Output, Placeholder

NIL = b"\xc0"
_ARRAY, _TUPLE, _MAP = "atm"
_encode = msgpack.Encoder().encode

Source = Call[Any] | First
Tree = Any


def sources_in(value: object) -> Iterator[Source]:
    """What the placeholders inside lists, tuples and dicts stand for."""
    if isinstance(value, Placeholder):
        yield value._call if isinstance(value, Output) else cast(First, value)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in fit.SCALARS:
                yield from sources_in(item)
    elif isinstance(value, Call):
        raise InvalidWorkflow(f"{value!r} was given as an argument. Give its .output instead.")


class Templates:
    """Makes the templates of one graph."""

    def __init__(self, indexes: Mapping[Source, int]) -> None:
        self._indexes = indexes
        self._fitting: set[tuple[object, str]] = set()
        self._codecs: dict[str, ValueCodec] = {}

    def encode(self, call: Call[Any]) -> bytes:
        slots, branch = (*range(len(call.args)), *call.kwargs), [_MAP if call.kwargs else _ARRAY]
        shape = cast(SignatureCodec, call.options.codec).shape(slots)
        tree: list[Tree] = branch
        for slot, (name, codec), value in zip(slots, shape, (*call.args, *call.kwargs.values()), strict=True):
            try:
                tree += [_encode(slot)] if call.kwargs else []
                tree.append(self._tree(value, codec.hint, repr(codec.hint)))
            except (Unfit, RecursionError) as unfit:
                raise InvalidArguments(
                    f'Argument "{name}" of {call.options.task} cannot be sent: {unfit}.'
                ) from None
        return _encode(tree)

    def _tree(self, value: Any, hint: Any, label: str) -> Tree:
        """`label` is the hint's repr: hints need not be hashable."""
        if isinstance(value, Output):
            self._check(value._call, hint, label)
            return self._indexes[value._call]
        if isinstance(value, First):
            if (value, label) not in self._fitting:
                for item in {id(each): each for each in fit.item_hints(hint, [None] * value._k)}.values():
                    for call in value._calls:
                        self._check(call, item, repr(item))
                self._fitting.add((value, label))
            return self._indexes[value]
        if not any(True for _ in sources_in(value)):
            if label not in self._codecs:
                self._codecs[label] = ValueCodec(hint)
            return self._codecs[label].encode(value)
        if isinstance(value, dict):
            tree = [_MAP]
            for key, item in value.items():
                if isinstance(key, Placeholder):
                    raise Unfit(f"{key!r} is a placeholder, which cannot be a dict's key")
                key_hint, item_hint = fit.entry_hints(hint, key)
                tree += (
                    self._tree(key, key_hint, repr(key_hint)),
                    self._tree(item, item_hint, repr(item_hint)),
                )
            return tree
        hints = fit.item_hints(hint, value)
        labels = {id(each): repr(each) for each in {id(each): each for each in hints}.values()}
        items = [self._tree(item, each, labels[id(each)]) for item, each in zip(value, hints, strict=True)]
        return [_TUPLE if isinstance(value, tuple) and hint is Any else _ARRAY, *items]

    def _check(self, call: Call[Any], hint: Any, label: str) -> None:
        if (pair := (call.options.codec, label)) not in self._fitting:
            fit.check(call.options.task, cast(SignatureCodec, call.options.codec).result.hint, hint)
            self._fitting.add(pair)


def references(template: bytes) -> Iterator[int]:
    """In the order in which `fill` asks for them."""

    def walk(branch: list[Tree]) -> Iterator[int]:
        for item in branch:
            if type(item) is int:
                yield item
            elif type(item) is list:
                yield from walk(item)

    return walk(msgpack.decode(template))


def fill(template: bytes, result_of: Callable[[int], bytes]) -> bytes:
    def render(tree: Tree) -> bytes:
        if type(tree) is not list:
            return result_of(tree) if type(tree) is int else cast(bytes, tree)
        kind, parts = tree[0], list(map(render, tree[1:]))
        if kind == _MAP:
            return b"\xdf" + (len(parts) // 2).to_bytes(4) + b"".join(parts)
        return _encode(msgpack.Ext(TUPLE, array(parts))) if kind == _TUPLE else array(parts)

    return render(msgpack.decode(template))


def array(encoded: list[bytes]) -> bytes:
    return _encode(list(map(Raw, encoded)))
