"""The faults. Each runs on a thread of its own, so they overlap, and returns a record of what it hit."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from chaos.workers import Seat, send


@dataclass
class Fault:
    kind: str
    began: float = field(default_factory=time.monotonic)
    ended: float = 0
    """When the victim could work again: it was thawed, reconnectable, or restarted and ready."""
    killed: list[int] = field(default_factory=list)
    """The processes that it ended."""
    frozen: list[int] = field(default_factory=list)
    cut_off: list[str] = field(default_factory=list)
    """The seats whose supervisors it kept from the store."""


class Faults:
    def __init__(self, plan, store, workers, producers):
        self._plan, self._store, self._workers, self._producers = plan, store, workers, producers
        self._everyone = [seat.name for seat in workers + producers]
        self._kinds = {
            "kill worker": partial(self._end, SIGKILL, workers),
            "term worker": partial(self._end, SIGTERM, workers),
            "stop supervisor": partial(self._freeze, workers, lambda seat: [seat.process.pid]),
            "stop worker": partial(self._freeze, workers, lambda seat: [seat.process.pid, *seat.executors()]),
            "kill executor": partial(self._signal_executors, SIGKILL),
            "term executor": partial(self._signal_executors, SIGTERM),
            "stop executor": partial(self._freeze, workers, lambda seat: seat.executors()),
            "kill producer": partial(self._end, SIGKILL, producers),
            "term producer": partial(self._end, SIGTERM, producers),
            "stop producer": partial(self._freeze, producers, lambda seat: [seat.process.pid]),
        }
        if plan.store == "sqlite":
            self._kinds |= {"lock store": self._lock_store, "kill store": self._kill_everyone}
        else:
            self._kinds |= {"kill store": self._kill_store, "reset": self._reset}
            self._kinds |= {how: partial(self._spoil, how) for how in ("delay", "drop", "lose replies")}

    def deal(self):
        """Every kind comes once before any comes again. The last leaves a dead worker to recover from."""
        dice, kinds, deck = random.Random(self._plan.seed), list(self._plan.kinds or self._kinds), []
        while len(deck) < self._plan.faults:
            deck += dice.sample(kinds, len(kinds))
        deck[self._plan.faults - 1 :] = ["kill worker"]
        return [partial(self._inject, kind, random.Random(dice.random())) for kind in deck]

    def _inject(self, kind, dice):
        time.sleep(dice.uniform(0, self._plan.lease / 16))
        self._kinds[kind](fault := Fault(kind), dice)
        fault.ended = time.monotonic()
        return fault

    def _length(self, dice):
        """Half are ridden out, and half outlast a lease."""
        return self._plan.lease * dice.choice([dice.uniform(0.02, 0.4), dice.uniform(1, 1.5)])

    @contextmanager
    def _victim(self, fault, dice, seats):
        """One that no other fault is signalling, if there is any."""
        seat = min(dice.sample(seats, len(seats)), key=lambda seat: seat.turn.locked())
        with seat.turn:
            seat.revive()
            fault.began = time.monotonic()
            yield seat

    def _end(self, number, seats, fault, dice):
        with self._victim(fault, dice, seats) as seat:
            fault.killed = [seat.process.pid]
            seat.process.signal(number)
            status = seat.process.wait(120)
            if number == SIGTERM and seats is self._workers and status:
                seat.surprises.append(
                    f"{seat.name} answered SIGTERM with {status}: {seat.process.log[-1500:]}"
                )
            seat.start()

    def _signal_executors(self, number, fault, dice):
        with self._victim(fault, dice, self._workers) as seat:
            send(number, executors := seat.executors())
            # An executor leaves SIGTERM to its supervisor, so that explains no repeat.
            fault.killed = executors if number == SIGKILL else []

    def _freeze(self, seats, pids_of, fault, dice):
        with self._victim(fault, dice, seats) as seat:
            fault.frozen = pids_of(seat)
            send(SIGSTOP, fault.frozen)
            try:
                if self._store.is_held_by(fault.frozen):
                    fault.cut_off = self._everyone
                elif seat.process.pid in fault.frozen:
                    fault.cut_off = [seat.name]
                time.sleep(self._length(dice))
            finally:
                send(SIGCONT, fault.frozen)

    def _kill_store(self, fault, dice):
        fault.cut_off = self._everyone
        self._store.crash(self._length(dice))

    def _lock_store(self, fault, dice):
        fault.cut_off = self._everyone
        self._store.lock(self._length(dice))

    def _kill_everyone(self, fault, dice):
        """SQLite lives in its clients, so this is its crash: the next to open the file recovers its log."""
        seats = self._workers + self._producers
        with ExitStack() as turns:
            for seat in seats:
                turns.enter_context(seat.turn)
                seat.revive()
            fault.began, fault.killed = time.monotonic(), [seat.process.pid for seat in seats]
            send(SIGKILL, fault.killed)
            for seat in seats:
                seat.process.wait()
            with ThreadPoolExecutor(len(seats)) as threads:
                list(threads.map(Seat.start, seats))

    def _reset(self, fault, dice):
        self._store.proxy.reset(self._everyone)

    def _spoil(self, how, fault, dice):
        fault.cut_off = self._everyone if dice.random() < 0.25 else dice.sample(self._everyone, 2)
        delay = dice.choice([0.02, 0.2, 1.2]) * self._plan.timeout
        with self._store.proxy.spoiling(fault.cut_off, how, delay):
            time.sleep(self._length(dice))
