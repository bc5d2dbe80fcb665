"""Numbers, lengths of time and values, as people read them."""

import json
from datetime import UTC, datetime
from math import isfinite

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def number(amount: float) -> str:
    if not isfinite(amount):
        return str(amount)
    if amount == int(amount) or abs(amount) >= 1000:
        return f"{round(amount):,}"
    return f"{amount:.4g}"


def compact(amount: float) -> str:
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if amount >= size * 0.9995:
            return f"{amount / size:.3g}{suffix}"
    return f"{amount:.3g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share * 100:.{1 if 0 < share < 0.1 else 0}f}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    if seconds < 0.9995:
        return f"{max(0, seconds) * 1000:.{2 if seconds < 0.01 else 3}g} ms"
    if seconds < 9.95:
        return f"{seconds:.2g} s"
    left = round(seconds)
    place = next(place for place, (_, size) in enumerate(_UNITS) if left >= size)
    parts = []
    for unit, size in _UNITS[place : place + 2]:
        count, left = divmod(left, size)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts)


def relative(at: datetime) -> str:
    ahead = (at - datetime.now(UTC)).total_seconds()
    if abs(ahead) < 1:
        return "now"
    rounded = next(f"{int(abs(ahead) / size)} {unit}" for unit, size in _UNITS if abs(ahead) >= size)
    return f"in {rounded}" if ahead > 0 else f"{rounded} ago"


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
