"""Enqueue, drain and idle latency with no-op jobs, beside other job queues."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks import chart, draining, producing, ratios
from benchmarks.catalog import DEFAULTS, SYSTEMS, System
from benchmarks.markdown import figure, machine
from benchmarks.options import at_least
from benchmarks.stores import Store
from benchmarks.trial import Trial, TrialFailed


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--systems", nargs="+", choices=SYSTEMS, help="default: Fairlane and each store's fastest peers")
    add("--jobs", type=at_least(10), default=100_000, help="jobs to drain (%(default)s)")
    add("--rounds", type=at_least(1), default=3, help="rounds to take the median of (%(default)s)")
    add("--seconds", type=at_least(1), default=6, help="when to cut off a slow peer (%(default)s)")
    add("--samples", type=at_least(0), default=40, help="jobs to time on an idle worker (%(default)s)")
    add("--python", default=sys.executable, help="the interpreter for peers that are installed on demand")
    add("--chart", type=Path, help="an SVG file to draw the ratios in")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    entries = _entries(options, stores)
    failures = 0
    for number in range(1, options.rounds + 1):
        for entry in entries:
            figures = {}
            for measure in (_throughput, _latency, _crowd, _together):
                try:
                    figures |= measure(entry.system, entry.store, options)
                except TrialFailed as error:
                    failures += 1
                    print(error, file=sys.stderr)
            entry.rounds.append(figures)
            summary = "  ".join(f"{key} {figure(value)}" for key, value in figures.items() if value)
            print(f"round {number}  {entry.store.name}  {entry.system.name}  {summary}", file=sys.stderr)
    print(f"\n{options.jobs:,} no-op jobs; medians of {options.rounds} round(s); {machine()}.\n")
    standings = list(ratios.standings(entries))
    print(f"{ratios.absolute(entries)}\n\n{ratios.relative(standings)}".rstrip())
    if options.chart and not failures:
        options.chart.write_text(chart.svg(standings), "utf-8")
    if failures:
        sys.exit(f"{failures} trial(s) failed, so the tables lack figures. The logs are above.")


def _entries(options: argparse.Namespace, stores: list[Store]) -> list[ratios.Entry]:
    entries = [
        ratios.Entry(SYSTEMS[name], store)
        for store in stores
        for name in dict.fromkeys(options.systems or DEFAULTS[store.name])
        if store.name in SYSTEMS[name].stores
    ]
    if not entries:
        sys.exit(f"None of {', '.join(options.systems)} runs on {' or '.join(options.stores)}.")
    for entry in entries:
        try:
            entry.system.install(options.python)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Could not install {entry.system.name}: {error}\nSee --python and --systems.")
    return entries


def _throughput(system: System, store: Store, options: argparse.Namespace) -> dict[str, float | None]:
    with Trial(system, store, options.jobs) as trial:
        figures = trial.ask(producing.fill, options.jobs, options.seconds)
        store.after_fill()
        if system.is_fairlane:
            return figures | draining.until_succeeded(trial, options.jobs)
        return figures | draining.until_started(trial, figures["enqueued"], options.seconds)


def _crowd(system: System, store: Store, options: argparse.Namespace) -> dict[str, float | None]:
    if system.name == "fairlane-async":  # it has the same producer
        return {}
    with Trial(system, store, options.jobs) as trial:
        return {"crowd": trial.ask(producing.crowd, options.jobs, 1)}


def _together(system: System, store: Store, options: argparse.Namespace) -> dict[str, float | None]:
    with Trial(system, store, 5 * options.jobs) as trial, trial.worker():
        return {"together": trial.ask(producing.feed, 5 * options.jobs, 2)}


def _latency(system: System, store: Store, options: argparse.Namespace) -> dict[str, float | None]:
    """On a store of its own, since a drain that was cut off leaves a backlog."""
    if not options.samples:
        return {}
    with Trial(system, store, producing.WARM_UP_JOBS + options.samples) as trial, trial.worker():
        waits = sorted(trial.ask(producing.trickle, options.samples))
    return {"p50": statistics.median(waits) * 1000, "p95": waits[int((len(waits) - 1) * 0.95)] * 1000}
