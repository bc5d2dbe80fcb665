"""The types that msgspec does not know: Pydantic's, paths, and subclasses of `str`."""

from functools import lru_cache
from pathlib import PurePath
from typing import Any

from fairlane.model.placeholders import Placeholder


@lru_cache(maxsize=1024)
def is_pydantic(kind: type) -> bool:
    # By name, so that Pydantic is never imported for those who do not use it.
    return any(base.__module__.partition(".")[0] in ("pydantic", "pydantic_core") for base in kind.__mro__)


def enc_hook(value: Any) -> Any:
    if isinstance(value, Placeholder):
        raise TypeError(
            f"{value!r} is a placeholder. It works only in bind(), as an argument or inside lists, tuples "
            "and dicts, for a call that is given to enqueue_workflow()"
        )
    if is_pydantic(value.__class__):
        if hasattr(value, "model_dump"):
            # Python mode, as JSON mode would mask secrets.
            return value.model_dump(round_trip=True, by_alias=False, warnings=False)
        return value.get_secret_value() if hasattr(value, "get_secret_value") else str(value)
    if isinstance(value, PurePath | str):
        return str(value)
    raise TypeError(f"a value of type {type(value).__qualname__} cannot be stored")


def dec_hook(kind: Any, value: Any) -> Any:
    if isinstance(kind, type):
        if hasattr(kind, "model_validate"):
            return _validate(kind, value)
        if is_pydantic(kind) or (issubclass(kind, PurePath | str) and isinstance(value, str)):
            return kind(value)
        if isinstance(value, kind):
            return value
    raise TypeError(f"Expected `{getattr(kind, '__name__', kind)}`, got `{type(value).__name__}`")


def _validate(model: Any, value: Any) -> Any:
    try:
        return model.model_validate(value, strict=False, by_alias=False, by_name=True)
    except ValueError as error:
        # Pydantic's own text quotes the input, which may be a secret.
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())  # type: ignore[attr-defined]
        raise ValueError(f"not a valid {model.__name__} ({'; '.join(problems)})") from None
