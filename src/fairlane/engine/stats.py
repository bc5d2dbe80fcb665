"""Rolls workers' statistics up into the store, and reads them back."""

from collections.abc import Callable, Mapping
from heapq import nlargest
from typing import Literal

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.model.change import Change, Verdict
from fairlane.model.salvage import salvage
from fairlane.model.stats import OTHER, Activity, Bucket, Point, Tallies, Tally, TaskActivity, add_to
from fairlane.model.stored import Record
from fairlane.model.time import SECOND, to_datetime
from fairlane.store import Store

Span = Literal["hour", "day"]

_SPANS: dict[Span, tuple[int, int]] = {"hour": (60 * SECOND, 60), "day": (900 * SECOND, 96)}
"""A bucket's width, and how many there are."""
_TOTALS = f"{keys.STATS}/totals"
_MOST_NAMES = 200
MOST_PAIRS = 500
_AFRESH = "those statistics start afresh"
_decode_bucket = msgpack.Decoder(Bucket).decode
_decode_totals = msgpack.Decoder(Tallies).decode


def roll_up(
    store: Store, commit: Callable[[Change], Verdict], tallies: Tallies, groups: Mapping[str, float]
) -> bool:
    """False if another worker got in first."""
    now = store.now()
    expiries = {
        _key(span, now // width): now + width * (count + 1) for span, (width, count) in _SPANS.items()
    }
    records, change = store.read([*expiries, _TOTALS]), Change()
    for key, expiry in expiries.items():
        bucket = salvage(_decode_bucket, records.get(key), _AFRESH) or Bucket()
        change.swap(
            records.get(key), Record.new(key, msgpack.encode(_merged(bucket, tallies, groups)), expiry)
        )
    totals = salvage(_decode_totals, records.get(_TOTALS), _AFRESH) or {}
    accumulate(totals, tallies)
    change.swap(records.get(_TOTALS), Record.new(_TOTALS, msgpack.encode(totals)))
    return commit(change) is Verdict.APPLIED


def accumulate(totals: Tallies, more: Tallies) -> None:
    for pair, tally in more.items():
        fits = pair in totals or len(totals) < MOST_PAIRS
        totals.setdefault(pair if fits else (OTHER, OTHER), Tally()).include(tally)


def totals(store: Store) -> Tallies:
    """Since the namespace was made."""
    record = store.read([_TOTALS]).get(_TOTALS)
    return salvage(_decode_totals, record, _AFRESH) or {}


def activity(store: Store, span: Span) -> Activity:
    width, count = _SPANS[span]
    numbers = range((last := store.now() // width) - count + 1, last + 1)
    records, whole, points = store.read(_key(span, number) for number in numbers), Bucket(), []
    for number in numbers:
        record = records.get(_key(span, number))
        bucket = salvage(_decode_bucket, record, _AFRESH) or Bucket()
        points.append(_point(number * width, bucket.all))
        whole.all.include(bucket.all)
        for part in ("succeeded", "failures", "seconds", "groups"):
            add_to(getattr(whole, part), getattr(bucket, part))
    tasks = {
        task: TaskActivity(
            whole.succeeded.get(task, 0), whole.failures.get(task, 0), whole.seconds.get(task, 0)
        )
        for task in whole.succeeded | whole.failures
    }
    seconds = whole.all.run.seconds or 1
    shares = {group: min(1, used / seconds) for group, used in _largest(whole.groups).items()}
    return Activity(width / SECOND, points, _point(numbers[0] * width, whole.all), tasks, shares)


def _merged(bucket: Bucket, tallies: Tallies, groups: Mapping[str, float]) -> Bucket:
    for (_, task), tally in tallies.items():
        bucket.all.include(tally)
        add_to(bucket.succeeded, {task: tally.outcomes.get("succeeded", 0)})
        add_to(bucket.failures, {task: tally.outcomes.get("retried", 0) + tally.outcomes.get("failed", 0)})
        add_to(bucket.seconds, {task: tally.run.seconds})
    add_to(bucket.groups, groups)
    parts = (
        _largest(bucket.succeeded),
        _largest(bucket.failures),
        _largest(bucket.seconds),
        _largest(bucket.groups),
    )
    return Bucket(bucket.all, *parts)


def _largest[N: (int, float)](amounts: Mapping[str, N]) -> dict[str, N]:
    return dict(
        nlargest(_MOST_NAMES, (pair for pair in amounts.items() if pair[1]), key=lambda pair: pair[1])
    )


def _point(at: int, tally: Tally) -> Point:
    succeeded, retried, failed = (tally.outcomes.get(name, 0) for name in ("succeeded", "retried", "failed"))
    times = (times.quantile(share) for times in (tally.wait, tally.run) for share in (0.5, 0.95))
    return Point(to_datetime(at), tally.started, succeeded, retried, failed, *times)


def _key(span: Span, number: int) -> str:
    return f"{keys.STATS}/{span}/{number}"
