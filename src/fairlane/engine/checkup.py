"""Looks for what is wrong with a store, and with the jobs in it."""

import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
lazy from importlib.metadata import version

from fairlane.engine import leases, obstacles
from fairlane.engine.runtime import Runtime
from fairlane.errors import FairlaneError, StoreError
from fairlane.model.explanation import Reason
from fairlane.model.overview import Finding
from fairlane.store.contract import FORMAT

_OLDEST = {"PostgreSQL": 14, "Redis": 7, "Valkey": 7}
_HELD_TOO_LONG = 60
_MOST_HELD_BACK = 100_000
"""Transactions. It is all that a role may know of another role's snapshot."""


def missing_file(url: str) -> str | None:
    """What to say of a SQLite store that is not there, which any use would create."""
    if not url.startswith("sqlite:///") or Path(path := url.removeprefix("sqlite:///")).exists():
        return None
    return f"There is no store at {path}. Name one with --url or --app, or create it with `fairlane migrate`."


def findings(runtime: Runtime) -> Iterator[Finding]:
    yield Finding("fairlane", "ok", f"Fairlane {version('fairlane')} on Python {sys.version.split()[0]}.")
    try:
        store = runtime.store
        if missing := missing_file(str(store.url)):
            raise StoreError(missing)
        store.open()
        began = time.monotonic()
        store.clock.sync()
        took, facts = (time.monotonic() - began) * 1000, store.facts()
    except FairlaneError as error:
        if "maxmemory-policy" in str(error):  # the server answers, and may have other faults to report
            yield from _of_server(store.backend.facts())
        else:
            yield Finding("connection", "problem", " ".join(str(error).split()))
        return
    yield Finding(
        "connection", "ok", f'{store.url} answers in {took:.1f} ms. "{store.namespace}" has format {FORMAT}.'
    )
    yield from _of_server(facts)
    expiries = [expires for _, expires in leases.profiles(store)]
    silent = sum(expires <= store.now() for expires in expiries)
    workers = f"{len(expiries) - silent or 'No'} worker(s) are up."
    if silent:
        yield Finding(
            "workers", "warning", f"{workers} {silent} went silent; a live one recovers their jobs."
        )
    else:
        yield Finding("workers", "ok" if expiries else "warning", workers)
    unserved = [
        each
        for each in obstacles.survey(store, runtime.registry).obstacles
        if each.reason == Reason.NO_WORKER
    ]
    for each in unserved:
        yield Finding("jobs", "problem", f"{each.jobs:,} job(s) are ready. {each.detail}")
    if not unserved:
        yield Finding("jobs", "ok", "No ready job was found that no live worker can run.")


def _of_server(facts: Mapping[str, str]) -> Iterator[Finding]:
    server, release = facts["server"], facts["version"]
    if int(release.partition(".")[0]) < _OLDEST.get(server, 0):
        yield Finding(
            "version", "problem", f"{server} {release} is too old. Fairlane needs {_OLDEST[server]} or later."
        )
    else:
        yield Finding("version", "ok", f"{server} {release}.")
    lax = [
        f"{name} is {facts[name]}"
        for name in ("synchronous", "synchronous_commit", "fsync")
        if facts.get(name) in ("normal", "off")
    ]
    if "maxmemory_policy" in facts:
        yield from _of_redis(facts)
    elif lax:
        yield Finding(
            "persistence", "warning", f"{lax[0]}, so a crash or a power cut can lose the last enqueues."
        )
    else:
        yield Finding("persistence", "ok", "Each commit is on disk before it returns.")
    if "snapshot_seconds" in facts:
        yield _of_vacuum(facts)


def _of_vacuum(facts: Mapping[str, str]) -> Finding:
    holder, age = facts["snapshot_holder"], int(facts["snapshot_seconds"])
    advice = "Vacuum cannot clear finished jobs' rows until it ends, and the queue slows."
    if age >= _HELD_TOO_LONG:
        return Finding(
            "vacuum", "warning", f"A transaction of {holder} has been open for {age:,} s. {advice}"
        )
    if (behind := int(facts.get("horizon_transactions", 0))) >= _MOST_HELD_BACK:
        held = f"A snapshot of {facts['horizon_holder']} is {behind:,} transactions old."
        return Finding("vacuum", "warning", f"{held} {advice}")
    if age:
        return Finding("vacuum", "ok", f"The oldest transaction in sight, of {holder}, is {age} s old.")
    return Finding("vacuum", "ok", "No old transaction is in sight.")


def _of_redis(facts: Mapping[str, str]) -> Iterator[Finding]:
    policy, most, used = facts["maxmemory_policy"], int(facts["maxmemory"]), int(facts["used_memory"])
    if policy.startswith("allkeys"):
        risk = f'maxmemory-policy "{policy}" can drop jobs{"" if most else " once maxmemory is set"}.'
        yield Finding("eviction", "problem" if most else "warning", f'{risk} Set it to "noeviction".')
    elif most and used > 0.9 * most:
        yield Finding(
            "eviction",
            "warning",
            f"{used >> 20:,} MiB of {most >> 20:,} are in use. When full, it refuses enqueues.",
        )
    else:
        yield Finding("eviction", "ok", f'maxmemory-policy is "{policy}", which drops no job.')
    if facts["aof_enabled"] != "1":
        lost = "every job" if facts.get("save") == "" else "every change since the last snapshot"
        yield Finding("persistence", "warning", f"appendonly is off, so a crash loses {lost}. Turn it on.")
    elif (sync := facts.get("appendfsync")) == "always":
        yield Finding("persistence", "ok", "appendonly is on, and each commit is on disk before it returns.")
    elif sync == "everysec":
        yield Finding("persistence", "ok", "appendfsync is everysec, so a power cut can lose about a second.")
    else:
        unsure = f"appendfsync is {sync or 'not readable'}, so a power cut may lose the latest changes."
        yield Finding("persistence", "warning", unsure)
