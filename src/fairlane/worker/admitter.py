"""The dispatcher's part for lanes under limits: admits their jobs, and sends the denied to wait at gates."""

from __future__ import annotations

import random
import threading
from typing import NamedTuple

from fairlane.engine import keys
from fairlane.engine.admit import Request, admit
from fairlane.engine.receipts import Committer
from fairlane.scheduler.directory import Directory
from fairlane.store import Store
from fairlane.worker.planner import Line

_FIRST_BACKOFF = 1_000
_LONGEST_BACKOFF = 200_000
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
            Request(line.want(), line.entry.lane, line.batch.task, line.accounts, line.head) for line in lines
        ]
        with self._turn:
            contended = not admit(self._store, self._commit, lease, requests)
        backoff = 2 * self._backoff if contended else self._backoff // 2
        self._backoff = min(_LONGEST_BACKOFF, max(_FIRST_BACKOFF, backoff))
        return Round(list(zip(lines, requests, strict=True)), contended)

    def send_to_gates(self, round: Round, directory: Directory, now: int) -> None:
        gates = directory.gates
        for line, request in round.requests:
            entry = line.entry
            if entry.key not in directory:
                continue
            if round.contended:
                # Other workers are draining these lanes, and this one would only get in their way.
                gates.shut(
                    entry, (None, entry.key), (), now + int(_jitter.uniform(0.5, 1) * self._backoff), now
                )
            elif request.denied:
                account, denial = request.denied
                topics = {account.ledger, keys.ledger(account.limit.name, None)}
                if not denial.shared:
                    topics |= {entry.key, *(prefix for prefix, _ in keys.orders_of(entry.lane))}
                key = (account.ledger, line.batch.kind if denial.shared else entry.key)
                gates.shut(entry, key, tuple(topics), denial.until, now)
            else:
                gates.passed(entry)
