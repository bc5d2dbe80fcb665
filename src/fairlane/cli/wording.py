"""Numbers, durations and instants, as they are shown."""

from datetime import UTC, datetime

from fairlane.codec.secrets import without_passwords

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def number(amount: float) -> str:
    return f"{amount:,}" if isinstance(amount, int) else f"{amount:,.6f}".rstrip("0").rstrip(".")


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def span(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.{int(seconds < 10)}f}s"


def ago(at: datetime | None) -> str | None:
    if at is None:
        return None
    seconds = (datetime.now(UTC) - at).total_seconds()
    return "now" if abs(seconds) < 1 else f"{span(seconds)} ago" if seconds > 0 else f"in {span(-seconds)}"


def moment(at: datetime | None) -> str | None:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S %Z} ({ago(at)})" if at else None


def brief(text: object, most: int = 200) -> str:
    """For a row of a list."""
    whole = "-" if text is None else without_passwords(str(text))
    return whole if len(whole) <= most else f"{whole[:most]}..."
