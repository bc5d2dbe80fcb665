"""Which arguments are secrets, by name or by type, and how values are shown without them."""

import dataclasses
import re
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import Struct, to_builtins

from fairlane.codec.aliases import UNRESOLVED
from fairlane.model.details import Failure, Progress
from fairlane.model.info import JobInfo
from fairlane.model.overview import ErrorGroup

MASK = "********"
_WORDS = re.compile(
    r"passw(or)?d|passphrase|secret|credential|authorization|cookie|(api|access|private|signing|encryption)_?key"
    r"|(api|access|refresh|session)_?tokens"
    r"|card_?number|(^|_)(pwd|pass|auth|pin|otp|cvv|cvc|ssn|jwt|bearer|dsn)($|_)|token(?!s|iz|_(count|limit|budget))"
)
# People leave "@" and "/" unescaped in these. Digits before a "/" are a port.
_URL_PASSWORD = re.compile(r"(://[^/:\[\s]*:)(?:[^/\s]+|(?!\d*/)[^@\s]{1,256})@")
_URL_PARAMETER = re.compile(r"""(?<=[?&;])([\w.-]{1,64})=[^?&;\s'"]+""")
_MOST_VALUES = 2000
_LONGEST_TEXT = 10_000
_DEEPEST = 20


def is_secret_name(name: str) -> bool:
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\s.-]+", "_", name[:200])
    return bool(_WORDS.search(snake.lower()))


def is_secret(name: str, hint: Any) -> bool:
    """For a parameter."""
    return is_secret_name(name) or holds_secret(hint)


def without_passwords(text: str) -> str:
    """Masks what URLs hold: passwords, and parameters that are named as secrets."""

    def parameter(found: re.Match[str]) -> str:
        return f"{found[1]}={MASK}" if is_secret_name(found[1]) else found[0]

    text = _URL_PASSWORD.sub(rf"\1{MASK}@", text) if "://" in text else text
    return _URL_PARAMETER.sub(parameter, text) if "=" in text else text


def masked_fields(record: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
    """The converted fields of a struct or a dataclass, with those that hold a job's own text masked."""
    is_struct = isinstance(record, Struct)
    names = record.__struct_fields__ if is_struct else [each.name for each in dataclasses.fields(record)]
    fields = {name: convert(getattr(record, name)) for name in names}
    if isinstance(record, JobInfo):
        return fields | {"metadata": shown(record.metadata)}
    if isinstance(record, Failure | ErrorGroup | Progress):
        return {name: without_passwords(v) if isinstance(v, str) else v for name, v in fields.items()}
    return fields


def holds_secret(hint: Any) -> bool:
    """Whether a type with "Secret" in its name, such as Pydantic's `SecretStr`, is anywhere in the hint."""
    pending, seen = [hint], {}
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen[id(each)] = each  # kept, or else another hint could be given its id
        kind = get_origin(each) or each
        if any("Secret" in getattr(base, "__name__", "") for base in getattr(kind, "__mro__", [kind])):
            return True
        pending += get_args(each)
        with suppress(*UNRESOLVED):  # a NewType and a `type` statement each stand for another hint
            pending += [getattr(kind, "__supertype__", None), getattr(kind, "__value__", None)]
        if fields := getattr(kind, "model_fields", None):
            pending += [field.annotation for field in fields.values()]
        elif isinstance(kind, type):
            with suppress(*UNRESOLVED, TypeError):
                pending += get_type_hints(kind, format=Format.FORWARDREF).values()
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
            return "".join([without_passwords(value[: 2 * _LONGEST_TEXT])[:_LONGEST_TEXT], *rest])
        if isinstance(value, int | float) and not abs(value) < 2**64:  # JSON has no NaN
            return str(value) if isinstance(value, float) else hex(value)[:_LONGEST_TEXT]
        return to_builtins(value, enc_hook=repr)

    return show(value, 0)
