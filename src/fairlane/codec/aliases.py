"""Makes a hint that holds `type` aliases mean what it would if they were written out."""

from types import GenericAlias, UnionType
from typing import (
    Any,
    LiteralString,
    ParamSpecArgs,
    ParamSpecKwargs,
    TypeAliasType,
    TypeVar,
    TypeVarTuple,
    Union,
    Unpack,
    get_args,
    get_origin,
)

UNRESOLVED = (NameError, AttributeError, ImportError)
"""What evaluating a hint raises if a name in it is only for type checkers, or its lazy import fails."""


def expanded(hint: Any, within: tuple[TypeAliasType, ...] = (), given: dict[Any, Any] | None = None) -> Any:
    """Where an alias holds itself, as one for JSON does, that place has no hint."""
    origin = get_origin(hint) or hint
    if isinstance(hint, TypeVar):
        return (given or {}).get(hint, hint)
    if hint is LiteralString:
        return str
    if isinstance(hint, ParamSpecArgs | ParamSpecKwargs) or (
        origin is Unpack and isinstance(get_args(hint)[0], TypeVarTuple)
    ):
        return Any
    written = hint.__args__ if get_origin(hint) and get_args(hint) else ()
    args = tuple(expanded(each, within, given) for each in written)
    if isinstance(origin, TypeAliasType):
        return Any if origin in within else _value_of(origin, args, within)
    if origin is UnionType:
        # A sentinel is a default, which is never sent.
        return Union[tuple(each for each in args if not isinstance(each, sentinel)) or args]  # noqa: UP007
    if args == written:
        return hint
    return GenericAlias(origin, args) if isinstance(hint, GenericAlias) else hint.copy_with(args)


def _value_of(alias: TypeAliasType, args: tuple[Any, ...], within: tuple[TypeAliasType, ...]) -> Any:
    parameters, within = alias.__type_params__, (*within, alias)
    try:
        if any(isinstance(each, TypeVarTuple) for each in parameters):
            return expanded(alias.__value__[args] if args else alias.__value__, within)
        given = dict(zip(parameters, args, strict=False))
        for each in parameters[len(args) :]:
            given[each] = expanded(each.__default__, within, given) if each.has_default() else Any
        return expanded(alias.__value__, within, given)
    except UNRESOLVED:
        return Any
