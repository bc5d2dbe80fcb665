"""Reads values as people write them. What could be read in two ways is refused, with how to settle it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, Literal
from zoneinfo import ZoneInfo

from msgspec import ValidationError, convert

from fairlane.model.card import Parameter

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)
_MONTHS = "january february march april may june july august september october november december"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST = 400
"""No number, date or duration is longer, and this bounds the time that patterns take."""
_UNIT = r"ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_SPAN = rf"(\d+(?:\.\d+)?) *({_UNIT})[ ,]*"
_CLOCK = (
    r"(?i)(?<![\d:])(\d{1,2})(?=:| ?[ap]\.?m)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?$"
)


class Written(float):
    """A JSON number with its digits, which a `Decimal` keeps."""

    text: str

    def __new__(cls, text: str) -> Written:
        number = super().__new__(cls, text)
        number.text = text
        return number

    @staticmethod
    def strip(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: Written.strip(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(Written.strip, value))
        return float(value) if isinstance(value, Written) else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        seen: set[str] = set()
        repeat = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise ValueError(f'the key "{repeat}" is given twice')
    return fields


JSON = json.JSONDecoder(object_pairs_hook=_object, parse_float=Written)


def from_json(text: str) -> Any:
    try:
        return Written.strip(JSON.decode(text))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"this is not JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})"
        ) from None
    except RecursionError:
        raise ValueError("this JSON is nested too deeply") from None


def duration(text: str) -> timedelta:
    """Seconds, `1h30m`, `2 days`, `1:30:00` or `PT90S`."""
    typed = text.strip().lower()[:_LONGEST]
    with suppress(ValidationError, OverflowError):
        if re.fullmatch(r"\d+\.?\d*|\.\d+", typed):
            return timedelta(seconds=float(typed))
        if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", typed):
            return timedelta(hours=int(clock[1]), minutes=int(clock[2]), seconds=float(clock[3]))
        if re.fullmatch(f"(?:{_SPAN})+", typed):
            parts = re.findall(_SPAN, typed)
            return timedelta(
                seconds=sum(float(n) * _SECONDS.get(unit, _SECONDS[unit[0]]) for n, unit in parts)
            )
        return convert(typed.upper(), timedelta)
    raise ValueError(f"{_quoted(text)} is not a duration. Write seconds, or such as 90s, 5m, 1h30m or 2d")


@dataclass(frozen=True)
class Spelling:
    tz: str | None = None
    """For times that name no zone. Without it they stay naive, and are no instants."""
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    untyped: Literal["text", "json"] | None = None
    """What `12` or `true` is, where no hint says."""
    point_may_group: bool = False
    """Whether 1.234 may well be a thousand and more, as in a file that has semicolons."""

    def read(self, text: str, parameter: Parameter | None) -> Any:
        """The value for this parameter. Raises `ValueError`, which shows no secret."""
        try:
            return self._read(
                text, parameter.type if parameter else "any", bool(parameter and parameter.nullable)
            )
        except ValueError as error:
            if parameter and parameter.secret:
                raise ValueError(str(error).replace(_quoted(text.strip()), "the value")) from None
            raise

    def amount(self, text: str) -> int | float:
        number = self.number(text)
        return int(number) if number == number.to_integral_value() and abs(number) < 2**63 else float(number)

    def whole(self, text: str) -> int:
        if re.fullmatch(r"-?\d{1,30}", text):
            return int(text)
        if "e" in text.lower() and re.search(r"\d[eE][+-]?\d", text):
            raise ValueError(f"{_quoted(text)} has lost its last digits. Save the column as text, or in full")
        number = self.number(text, is_whole=True)
        if number != number.to_integral_value():
            raise ValueError(f"{_quoted(text)} is not a whole number")
        return int(number)

    def number(self, text: str, *, is_whole: bool = False) -> Decimal:
        typed = text.replace("\N{MINUS SIGN}", "-")
        match = len(typed) <= _LONGEST and re.fullmatch(
            r"([+-]?)([\d.,][\d.,_'\u2019\s]*)([eE][+-]?\d{1,3})?", typed
        )
        if match:
            digits = match[2]
            whole, _, fraction = digits.partition(self._point_in(digits, is_whole))
            is_grouped = re.fullmatch(r"[1-9]\d{0,2}(\D)(\d{2,3}\1)*\d{3}", whole)
            if (
                (is_grouped or re.fullmatch(r"\d*", whole))
                and re.fullmatch(r"\d*", fraction)
                and whole + fraction
            ):
                whole = re.sub(r"\D", "", whole)
                return Decimal(f"{match[1]}{whole}.{fraction}{match[3] or ''}")
        raise ValueError(f"{_quoted(text)} is not a number")

    def instant(self, text: str) -> datetime:
        at = self.moment(text)
        if not at.tzinfo:
            raise ValueError(f"{_quoted(text)} has no time zone. End it with Z or +02:00, or give --tz")
        return at

    def moment(self, text: str) -> datetime:
        if re.fullmatch(r"1\d{9}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text), UTC)
        at = self._moment(text)
        if at.tzinfo or not self.tz:
            return at
        local = at.replace(tzinfo=ZoneInfo(self.tz))
        if local.utcoffset() != local.replace(fold=1).utcoffset():
            raise ValueError(f"{_quoted(text)} falls in a change of clocks in {self.tz}. Give its offset")
        return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()))

    def _read(self, text: str, kind: str, nullable: bool) -> Any:
        if kind in ("str", "text"):
            return None if nullable and not text else text
        if nullable and text.strip().lower() in (
            "",
            *(() if kind == "any" else ("null", "none", "n/a", "na")),
        ):
            return None
        if kind == "any":
            return self._untyped(text)
        if not (text := text.strip()):
            raise ValueError("it is empty, and a value is needed")
        match kind:
            case "int":
                return self.whole(text)
            case "float":
                return float(text if text.lower().lstrip("+-") in ("inf", "nan") else self.number(text))
            case "Decimal":
                return self.number(text)
            case "bool" if text.lower() not in _TRUTH:
                raise ValueError(f"{_quoted(text)} is not true, false, yes, no, 1 or 0")
            case "bool":
                return _TRUTH[text.lower()]
            case "datetime":
                return self.moment(text)
            case "date":
                if (at := self._moment(text)).time() != time():
                    raise ValueError(f"{_quoted(text)} has a time of day, and a date is needed")
                return at.date()
            case "time":
                return _clock(text, re.match(_CLOCK, text[:_LONGEST]))
            case "timedelta":
                return duration(text)
            case "UUID":
                return text.strip("{}")
        return from_json(text) if kind == "json" else text

    def _untyped(self, text: str) -> Any:
        if self.untyped == "text":
            return text
        try:
            value = from_json(text)
        except ValueError:
            if self.untyped == "json" and text.lstrip().startswith(("{", "[")):
                raise
            return text
        if not self.untyped:
            raise ValueError(
                f"{_quoted(text.strip())} could be text or JSON, and no type hint says which. "
                "Add --untyped text or --untyped json"
            )
        return value

    def _point_in(self, digits: str, is_whole: bool) -> str:
        """The decimal mark."""
        if self.decimal:
            return "." if self.decimal == "point" else ","
        marks = re.findall("[.,]", digits)
        if len(marks) > 1 and len(set(marks)) == 1:
            return "," if marks[0] == "." else "."
        may_group = marks == [","] or self.point_may_group or is_whole
        if may_group and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            raise ValueError(
                f"{_quoted(digits)} could have decimals or thousands. Add --decimal point or --decimal comma"
            )
        return marks[-1] if marks else "."

    def _moment(self, text: str) -> datetime:
        typed = " ".join(text[:_LONGEST].split())
        with suppress(ValueError):
            if re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)|\d{8}($|T)", typed):
                return datetime.fromisoformat(typed)
        clock = re.search(_CLOCK, typed)
        day = re.sub(r"(?i)(?<=\d)t$|,? at $", "", typed[: clock.start()]) if clock else typed
        return datetime.combine(self._date(text, day), _clock(text, clock) if clock else time())

    def _date(self, text: str, typed: str) -> date:
        words = re.sub(
            r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b", "", typed.lower()
        )
        parts = re.findall(r"\d+|[^\W\d]+", words)
        numbers = [part for part in parts if part.isdecimal()]
        months = [
            at
            for part in parts
            for at, name in enumerate(_MONTHS.split(), 1)
            if len(part) > 2 and name.startswith(part)
        ]
        if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
            raise ValueError(f"{_quoted(text)} is not a date. Write it as 2030-01-31")
        year = numbers.pop(0 if len(numbers[0]) == 4 else -1)
        if len(year) != 4:
            raise ValueError(f"{_quoted(text)} needs a year of four digits")
        first, second = (*months, *map(int, numbers))
        if not months and parts[0] != year:
            order = self.date_order or (
                "dmy" if "." in words or first > 12 else "mdy" if second > 12 else None
            )
            if not order and first != second:
                raise ValueError(
                    f"{_quoted(text)} could have its day or its month first. Add --date-order dmy or mdy"
                )
            first, second = (second, first) if order == "dmy" else (first, second)
        try:
            return date(int(year), first, second)
        except ValueError, OverflowError:
            raise ValueError(f"{_quoted(text)} is not a day of the calendar") from None


def _clock(text: str, match: re.Match[str] | None) -> time:
    if match and not (match[5] and not 1 <= int(match[1]) <= 12):
        hour, minute, second, fraction, half, utc, sign, hours, minutes = match.groups("")
        with suppress(ValueError):
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
            zone: tzinfo | None = timezone(-offset if sign == "-" else offset) if sign or utc else None
            of_day = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
            return time(of_day, int(minute or 0), int(second or 0), int(fraction[:6].ljust(6, "0")), zone)
    raise ValueError(f"{_quoted(text)} has no time of day that can be read. Write it as 14:30 or 2:30 PM")


def _quoted(text: str) -> str:
    return f'"{text[:60]}{"..." * (len(text) > 60)}"'
