"""Which arguments are secrets, by name or by type, and how values are shown without them."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import to_builtins

MASK = "********"
_WORDS = re.compile(
    r"passw(or)?d|passphrase|secret|credential|authorization|cookie|(api|access|private|signing|encryption)_?key"
    r"|card_?number|(^|_)(pwd|pass|auth|pin|otp|cvv|cvc|ssn|jwt|bearer|dsn)($|_)|token(?!s|iz|_(count|limit|budget))"
)
_URL_PASSWORD = re.compile(r"(://[^/:@\s]{0,256}:)[^/@\s]{1,256}@")
_MOST_VALUES = 2000
_LONGEST_TEXT = 10_000
_DEEPEST = 20


def is_secret_name(name: str) -> bool:
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\s.-]+", "_", name[:200])
    return bool(_WORDS.search(snake.lower()))


def holds_secret(hint: Any) -> bool:
    """Whether a type with "Secret" in its name, such as Pydantic's `SecretStr`, is anywhere in the hint."""
    pending, seen = [hint], set()
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        kind = get_origin(each) or each
        if "Secret" in getattr(kind, "__name__", ""):
            return True
        pending += get_args(each)
        if fields := getattr(kind, "model_fields", None):
            pending += [field.annotation for field in fields.values()]
        elif isinstance(kind, type):
            with suppress(NameError, TypeError):
                pending += get_type_hints(kind).values()
    return False


def shown(value: Any) -> Any:
    """The value as JSON can hold it, cut to size, and masked where a key is named as a secret."""
    room = _MOST_VALUES

    def show(value: Any, depth: int) -> Any:
        nonlocal room
        room -= 1
        if isinstance(value, dict | list | tuple | set | frozenset):
            most = 0 if depth == _DEEPEST else max(0, min(room, _MOST_VALUES // 4))
            rest = [f"... {len(value) - most:,} more"] if len(value) > most else []
            if not isinstance(value, dict):
                return [show(item, depth + 1) for item in islice(value, most)] + rest
            entries = ((str(key)[:200], item) for key, item in islice(value.items(), most))
            masked = {key: MASK if is_secret_name(key) else show(item, depth + 1) for key, item in entries}
            return masked | dict.fromkeys(rest)
        if isinstance(value, bytes):
            return f"<{len(value):,} bytes>"
        if isinstance(value, str):
            room -= min(len(value), _LONGEST_TEXT) // 100
            rest = (
                [f"... {len(value) - _LONGEST_TEXT:,} more characters"] if len(value) > _LONGEST_TEXT else []
            )
            return "".join([_URL_PASSWORD.sub(rf"\1{MASK}@", value[:_LONGEST_TEXT]), *rest])
        if isinstance(value, int | float) and not abs(value) < 2**64:  # JSON has no NaN
            return str(value) if isinstance(value, float) else hex(value)[:_LONGEST_TEXT]
        return to_builtins(value, enc_hook=repr)

    return show(value, 0)
