"""Fans, chains, signals, streams and steps, against plain jobs and, on request, Celery and DBOS."""

import argparse
import statistics
import sys
from contextlib import nullcontext
from itertools import pairwise

from benchmarks import cases, draining, flowing, producing
from benchmarks.cases import Figures, Row
from benchmarks.catalog import SYSTEMS, WORKFLOW_PEERS, System
from benchmarks.options import at_least
from benchmarks.stores import Store
from benchmarks.trial import Trial

DRAIN, SECONDS, STEPS = "Drain, jobs/s", "Drain, s", "Steps/s"
FAN_IN = "Enqueue to result, jobs/s"
ROWS = (
    Row("plain", "drain", DRAIN),
    Row("fan", "drain", DRAIN, "plain", least=0.3),
    Row("fan", "seconds", SECONDS),
    Row("plain-4", "drain", DRAIN),
    Row("fan-4", "drain", DRAIN, "plain-4", least=0.3),
    Row("wide-fan", "seconds", SECONDS, "fan", most=20),
    Row("wide-fan", "enqueue", "Enqueue, s"),
    Row("idle", "p50", "Enqueue to start p50, ms"),
    Row("chain", "p50", "Start to next start p50, ms", "idle", most=2),
    Row("signal", "p50", "Signal to resume p50, ms", "idle", most=2),
    Row("stream", "p50", "Emit to reader p50, ms", under=50),
    Row("celery", "rate", FAN_IN),
    Row("fan-in", "rate", FAN_IN, "celery", least=5),
    Row("dbos", "rate", STEPS),
    Row("steps", "rate", STEPS, "dbos", least=2),
)
CASES = [name for name in dict.fromkeys(row.case for row in ROWS) if name not in WORKFLOW_PEERS]
FAIRLANE = SYSTEMS["fairlane"]
_PEER_WIDTH = 1000


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    add = parser.add_argument
    add("--peers", nargs="+", choices=WORKFLOW_PEERS, default=[], help="installed on first use (none)")
    add("--jobs", type=at_least(10), default=100_000, help="plain jobs to drain (%(default)s)")
    add("--width", type=at_least(10), default=10_000, help="of a fan; wide-fan has ten times (%(default)s)")
    add("--links", type=at_least(2), default=300, help="jobs in the chain (%(default)s)")
    add("--samples", type=at_least(1), default=40, help="jobs, signals or events to time (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    for name in options.peers:
        WORKFLOW_PEERS[name].install(sys.executable)
    cases.run(options, stores, ROWS, _measure, f"Fans of {options.width:,}; {options.jobs:,} plain jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    if peer := WORKFLOW_PEERS.get(name):
        wanted = name in options.peers and store.name in peer.stores
        return _rate(peer, store, "steps" if name == "dbos" else "fan_in") if wanted else {}
    if name in ("fan-in", "steps"):
        return _rate(FAIRLANE, store, name.replace("-", "_"))
    if name in ("idle", "chain", "signal", "stream"):
        return {"p50": statistics.median(_waits(name, store, options)) * 1000}
    count = {"wide-fan": 10 * options.width}.get(name, options.width if "fan" in name else options.jobs)
    return _drain(store, count, workers=4 if name.endswith("-4") else 1, is_graph="fan" in name)


def _drain(store: Store, count: int, *, workers: int, is_graph: bool) -> Figures:
    with Trial(FAIRLANE, store, count, tasks="workflows") as trial:
        flow, enqueue = trial.ask(flowing.fill_paused, count, is_graph)
        store.after_fill()
        with trial.workers(workers):
            trial.wait_for_workers()
            trial.ask(producing.resume)
            end = (
                trial.ask(flowing.wait_for_sum, flow, count)
                if flow
                else trial.ask(draining.watch_store, count)
            )
        seconds = end - min(trial.stamps.started(count))
    return {"drain": count / seconds, "seconds": seconds, "enqueue": enqueue}


def _waits(name: str, store: Store, options: argparse.Namespace) -> list[float]:
    slots = max(options.links, producing.WARM_UP_JOBS + options.samples)
    with Trial(FAIRLANE, store, slots, tasks="workflows") as trial, trial.worker():
        trial.wait_for_workers()
        if name == "chain":
            trial.ask(flowing.run_chain, options.links)
            return [later - earlier for earlier, later in pairwise(trial.stamps.started(options.links))]
        timed = {"idle": producing.trickle, "signal": flowing.signal_each, "stream": flowing.follow_stream}
        return trial.ask(timed[name], options.samples)


def _rate(system: System, store: Store, call: str) -> Figures:
    with (
        Trial(system, store, _PEER_WIDTH, tasks="workflows") as trial,
        nullcontext() if system.name == "dbos" else trial.worker(),
    ):
        return {"rate": _PEER_WIDTH / trial.ask(flowing.time_sum, call, _PEER_WIDTH)}
