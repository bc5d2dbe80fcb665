"""The overview's charts, as shapes in a square of 100 that the page stretches to fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from fairlane.model.stats import Activity
from fairlane.web.wording import compact, duration, number

Values = Sequence[float | None]
_ROUND_TIMES = (2, 4, 10, 20, 40, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14400, 43200, 86400)
"""Seconds that read well, and so do their halves."""


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    total: str
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    kind: str
    series: list[Series]
    scale: list[str]
    """The labels of the top, middle and bottom lines. There are none if there is nothing to draw."""
    readings: list[tuple[datetime, str]]


def draw(activity: Activity) -> list[Chart]:
    per = "per minute" if activity.step == 60 else f"per {duration(activity.step)}"
    return [
        _chart(activity, "Throughput", f"jobs {per}", "bars", {"succeeded": "accent"}),
        _chart(activity, "Failures", f"attempts {per}", "bars", {"failed": "failed", "retried": "waiting"}),
        _chart(
            activity, "Wait time", "from due to start", "lines", {"wait_p50": "accent", "wait_p95": "tail"}
        ),
        _chart(activity, "Run time", "of each attempt", "lines", {"run_p50": "accent", "run_p95": "tail"}),
    ]


def _chart(activity: Activity, title: str, unit: str, kind: str, colours: dict[str, str]) -> Chart:
    columns: list[Values] = [[getattr(point, field) for point in activity.points] for field in colours]
    names, rows = [field.rpartition("_")[2] for field in colours], [*zip(*columns, strict=True)]
    are_bars = kind == "bars"
    peak = max((sum if are_bars else max)(value or 0 for value in row) for row in rows)
    top = _top(peak, are_bars)
    word: Callable[..., str] = number if are_bars else duration
    paths = _bars(columns, top) if are_bars else [_line(values, top) for values in columns]
    series = [
        Series(name, colour, word(getattr(activity.total, field)), path)
        for name, (field, colour), path in zip(names, colours.items(), paths, strict=True)
    ]
    label = compact if are_bars else duration
    readings = [
        (point.at, ", ".join(f"{name} {word(value)}" for name, value in zip(names, row, strict=True)))
        for point, row in zip(activity.points, rows, strict=True)
    ]
    return Chart(title, unit, kind, series, [label(top), label(top / 2), "0"] if peak else [], readings)


def _top(peak: float, is_count: bool) -> float:
    if not is_count and 1 < peak <= _ROUND_TIMES[-1]:
        return next(time for time in _ROUND_TIMES if time >= peak)
    peak = max(peak, 2 if is_count else 1e-4)
    decade: float = 10 ** math.floor(math.log10(peak))
    return next(step * decade for step in (1, 2, 4, 6, 8, 10) if step * decade >= peak)


def _bars(columns: Sequence[Values], top: float) -> list[str]:
    """Stacked. One failure among thousands still shows."""
    width, floors, paths = 100 / len(columns[0]), [100.0] * len(columns[0]), []
    for values in columns:
        shapes = []
        for place, value in enumerate(values):
            if value:
                height = max(1, 100 * value / top)
                shapes.append(
                    f"M{(place + 0.15) * width:.2f} {floors[place]:.1f}v-{height:.1f}"
                    f"h{0.7 * width:.2f}v{height:.1f}z"
                )
                floors[place] -= height
        paths.append("".join(shapes))
    return paths


def _line(values: Values, top: float) -> str:
    """Broken where no job ran. The `h0` makes a dot of a point that is alone."""
    width = 100 / len(values)
    runs = (run for is_gap, run in groupby(enumerate(values), lambda pair: pair[1] is None) if not is_gap)
    return "".join(
        f"M{'L'.join(f'{(x + 0.5) * width:.2f} {100 - 100 * (y or 0) / top:.1f}' for x, y in run)}h0"
        for run in runs
    )
