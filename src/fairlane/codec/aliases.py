"""Makes a hint that holds `type` aliases mean what it would if they were written out."""

from types import GenericAlias, UnionType
from typing import Annotated, Any, TypeAliasType, TypeVar, Union, get_args, get_origin


def expanded(hint: Any, within: tuple[TypeAliasType, ...] = (), given: dict[Any, Any] | None = None) -> Any:
    """Where an alias holds itself, as one for JSON does, that place has no hint."""
    origin, args = get_origin(hint) or hint, get_args(hint)
    if isinstance(hint, TypeVar):
        return (given or {}).get(hint, hint)
    if origin is Annotated:
        return Annotated[expanded(args[0], within, given), *args[1:]]
    if not isinstance(hint, TypeAliasType | GenericAlias | UnionType):
        return hint
    args = tuple(expanded(each, within, given) for each in args)
    if not isinstance(origin, TypeAliasType):
        return Union[args] if origin is UnionType else GenericAlias(origin, args)  # noqa: UP007
    if origin in within:
        return Any
    try:
        value = origin.__value__
    except NameError:  # imported only for type checkers
        return Any
    return expanded(value, (*within, origin), dict(zip(origin.__type_params__, args, strict=False)))
