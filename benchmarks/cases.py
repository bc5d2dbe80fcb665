"""Cases of Fairlane alone, run in interleaved rounds and reported against one another."""

import argparse
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from benchmarks.markdown import figure, machine, table
from benchmarks.options import at_least
from benchmarks.ratios import TIMES, paired
from benchmarks.stores import Store
from benchmarks.trial import TrialFailed

Figures = dict[str, float]
"""By measure. Infinity stands for a wait that was cut off."""
Rounds = dict[tuple[str | None, str], list[float | None]]
"""Each round's figure, by case and measure."""


@dataclass(frozen=True)
class Row:
    """A line of the report, which is left out if its figure was not measured."""

    case: str
    measure: str
    title: str
    against: str | None = None
    """The case whose figure this one is divided by."""
    least: float | None = None
    most: float | None = None
    """`least` and `most` bound the ratio."""
    under: float | None = None
    """Bounds the figure itself."""
    margin: float | None = None
    """Bounds the difference, for figures so near zero that their ratio is noise."""


def add_options(parser: argparse.ArgumentParser, names: Collection[str]) -> None:
    add = parser.add_argument
    add("--cases", nargs="+", choices=names, default=list(names), help="their baselines run too (all)")
    add("--rounds", type=at_least(1), default=3, help="rounds to take the median of (%(default)s)")


def run(
    options: argparse.Namespace,
    stores: list[Store],
    rows: Sequence[Row],
    measure: Callable[[str, Store, argparse.Namespace], Figures],
    heading: str,
) -> None:
    """Measure the chosen cases and those that they are compared with, and print the report."""
    wanted = {*options.cases, *(row.against for row in rows if row.case in options.cases)}
    names = [name for name in dict.fromkeys(row.case for row in rows) if name in wanted]
    taken: dict[Store, Rounds] = {store: defaultdict(lambda: [None] * options.rounds) for store in stores}
    failures = 0
    for number in range(1, options.rounds + 1):
        for store in stores:
            for name in names:
                try:
                    figures = measure(name, store, options)
                except TrialFailed as error:
                    failures += 1
                    print(f"{name}: {error}", file=sys.stderr)
                    continue
                for key, value in figures.items():
                    taken[store][name, key][number - 1] = value
                summary = "  ".join(f"{key} {figure(value)}" for key, value in figures.items())
                print(f"round {number}  {store.name}  {name}  {summary}", file=sys.stderr)
    lines = [
        [f"`{row.case}`", row.title, *cells, _target(row)]
        for row in rows
        if row.title and any(cells := [_cell(row, taken[store]) for store in stores])
    ]
    print(f"\n{heading}; medians of {options.rounds} round(s); {machine()}.\n")
    print(table(["Case", "Measure", *(store.title for store in stores), "Target"], lines))
    if failures:
        sys.exit(f"{failures} trial(s) failed, so the table lacks figures. The logs are above.")


def _median(values: list[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return statistics.median(measured) if measured else None


def _cell(row: Row, rounds: Rounds) -> str:
    """The figure and its ratio, in bold if they miss the target."""
    values, bases = rounds[row.case, row.measure], rounds[row.against, row.measure]
    value, base, ratio = _median(values), _median(bases), paired(values, bases)
    if value is None:
        return ""
    text = "cut off" if math.isinf(value) else figure(value)
    text += "" if ratio is None else f" ({ratio:.2f}{TIMES})"
    is_missed = (
        (row.under is not None and value >= row.under)
        or (row.least is not None and ratio is not None and ratio < row.least)
        or (row.most is not None and ratio is not None and ratio > row.most)
        or (row.margin is not None and base is not None and value > base + row.margin)
    )
    return f"**{text}**" if is_missed else text


def _target(row: Row) -> str:
    against = "the peer" if row.against == f"peer:{row.case}" else f"`{row.against}`"
    if row.under is not None:
        return f"under {row.under:g}"
    if row.least is not None:
        return f"at least {row.least:g}{TIMES} {against}"
    if row.most is not None:
        return f"at most {row.most:g}{TIMES} {against}"
    if row.margin is not None:
        return f"at most {against} + {row.margin:g}"
    return f"none; ratio to {against}" if row.against else ""
