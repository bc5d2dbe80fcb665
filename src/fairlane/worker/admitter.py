"""The dispatcher's part for lanes under limits: admits their jobs, and sends the denied to wait at gates."""

import random
import threading
from typing import NamedTuple

from fairlane.engine import keys
from fairlane.engine.admit import Request, admit
from fairlane.engine.receipts import Committer
from fairlane.scheduler.directory import Directory, Entry
from fairlane.scheduler.gates import Gates
from fairlane.store import Store
from fairlane.worker.claims import HORIZON
from fairlane.worker.planner import Line

_FIRST_BACKOFF = 1_000
_LEAST_PAUSE = 16_000
"""Until the backoff has grown to this, a lost race is run again at once."""
_LONGEST_BACKOFF = 200_000
_BIG_ROUND = 200
_PAUSE_FOR_A_JOB = 1_000
"""For each quick job past `_BIG_ROUND` in a lost race, which is costly, and whose winner keeps up alone."""
_jitter = random.SystemRandom()


class Round(NamedTuple):
    requests: list[tuple[Line, Request]]
    contended: bool


class Admitter:
    def __init__(self, store: Store, commit: Committer, turn: threading.Lock) -> None:
        self._store, self._commit, self._turn = store, commit, turn
        self._backoff = _FIRST_BACKOFF

    def admit(self, lease: str, lines: list[Line]) -> Round:
        requests = [
            Request(line.want(), line.entry.lane, line.batch.task, line.batch.kind, line.accounts, line.head)
            for line in lines
        ]
        with self._turn:
            contended = not admit(self._store, self._commit, lease, requests)
        backoff = 2 * self._backoff if contended else self._backoff // 2
        self._backoff = min(_LONGEST_BACKOFF, max(_FIRST_BACKOFF, backoff))
        return Round(list(zip(lines, requests, strict=True)), contended)

    def send_to_gates(self, round: Round, directory: Directory, now: int) -> None:
        gates = directory.gates
        lost = sum(line.jobs for line, each in round.requests if each.outrun and line.batch.load < HORIZON)
        long_pause = max(self._backoff, (lost - _BIG_ROUND) * _PAUSE_FOR_A_JOB)
        for line, request in round.requests:
            entry = line.entry
            if not (round.contended or request.denied):
                # The lane itself may have run dry and left.
                if line.gate:
                    gates.passed(line.gate)
            elif entry.key not in directory:
                continue
            elif round.contended:
                _stand_back(gates, entry, long_pause if request.outrun else self._backoff, now)
            elif request.denied:
                account, denial = request.denied
                topics = {account.ledger, keys.ledger(account.limit.name, None)}
                if not denial.shared:
                    topics |= {entry.key, *(prefix for prefix, _ in keys.orders_of(entry.lane))}
                key = (account.ledger, line.batch.kind if denial.shared else entry.key)
                gates.shut(entry, key, tuple(topics), denial.until, now)


def _stand_back(gates: Gates, entry: Entry, pause: int, now: int) -> None:
    """A lane that lost a race must not lose its turn too: the heaviest group is in the most races."""
    if pause < _LEAST_PAUSE:
        return
    # Other workers are draining these lanes, and this one would only get in their way.
    until = now + int(_jitter.uniform(0.5, 1) * pause)
    if entry.gate:
        gates.postpone(entry.gate, until, now)
    else:
        gates.shut(entry, (None, entry.key), (), until, now)
