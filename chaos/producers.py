"""A producer process: enqueues the mix as fast as the tally allows, and logs what was acknowledged."""

import itertools
import os
import random
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from msgspec import json

from chaos import log, tasks
from chaos.plan import COST, Plan, Tally
from fairlane import StoreUnavailable

_BATCH = 250
_GROUPS = 10
_PROBE_EVERY = 0.04


class Producer:
    def __init__(self, plan, number, tally):
        self._plan, self._number, self._tally = plan, number, tally
        self._random = random.Random(f"{plan.seed} {number} {tally.acknowledged}")
        self._serials = itertools.count()
        self._name = os.urandom(4).hex()
        self._offered = 0

    def run(self):
        workers = itertools.cycle(range(self._plan.workers))
        while True:
            # What was not acknowledged may or may not have been stored, and the checker allows both.
            with suppress(StoreUnavailable):
                if self._tally.acknowledged < self._tally.cells[Tally.ALLOWED]:
                    self._round()
                    continue
                if self._tally.cells[Tally.PROBING]:
                    probe = tasks.probe.using(group="probes", requires={f"worker-{next(workers)}"})
                    log.write(log.Acknowledged("probe", [probe.enqueue(time.monotonic()).id], None))
            time.sleep(_PROBE_EVERY)

    def _round(self):
        steps = [self._keyed, self._limited, self._ordered, self._workflows, self._others]
        full = self._offered + self._plan.round
        for step in self._random.sample(steps, len(steps)):
            step()
        self._plain(1)
        while self._offered < full:
            self._plain(min(_BATCH, full - self._offered))

    def _plain(self, jobs):
        task, batch = self._random.choice([tasks.plain, tasks.plain, tasks.coroutine]), self._offer(jobs)
        self._enqueue(task, [task.using(group=f"g{self._random.randrange(_GROUPS)}").bind(batch)] * jobs)

    def _keyed(self):
        """All producers draw on the same keys, which change ten times a second."""
        keys = [f"{int(time.monotonic() * 10)}-{n}" for n in self._random.sample(range(30), 12)]
        for some in (keys[:1], keys[1:2], keys[2:]):
            calls = [tasks.keyed.using(idempotency_key=key).bind(key) for key in some]
            for key, job in zip(some, tasks.app.enqueue_many(calls), strict=True):
                log.write(log.Acknowledged("keyed", [job.id], (key, job.created)))
                self._count(job.created)

    def _limited(self):
        # Some outlast a lease, so that a worker that is cut off must stop them.
        long = time.monotonic() + 1.5 * self._plan.lease if self._random.random() < 0.03 else 0
        self._enqueue(tasks.slot, [tasks.slot.bind(until) for until in (long, 0, 0, 0, 0, 0)])
        self._enqueue(tasks.rated, [tasks.rated.bind()] * 3)
        wallet = str(int(time.monotonic() / 2))
        spends = [self._random.randint(COST // 2, COST) for _ in range(6)]
        self._enqueue(tasks.spender, [tasks.spender.bind(wallet, tokens) for tokens in spends], wallet)

    def _ordered(self):
        for line in range(2):
            places = [next(self._serials) for _ in range(3)]
            calls = [
                tasks.ordered.bind(f"{self._name}-{line}", n, self._random.random() < 0.1) for n in places
            ]
            self._enqueue(tasks.ordered, calls)

    def _workflows(self):
        for _ in range(2):
            batch = self._offer(4)
            flow = tasks.app.enqueue_workflow(
                tasks.join.bind(batch, [tasks.part.bind(batch).output for _ in range(3)])
            )
            log.write(log.Acknowledged("workflow", [], (batch, flow.id)))
            self._count(4)
        self._enqueue(tasks.durable, [tasks.durable.bind()])

    def _others(self):
        delay = self._random.uniform(0, 1)
        self._enqueue(tasks.delayed, [tasks.delayed.using(delay=delay).bind(time.monotonic() + delay)] * 3)
        for task in (tasks.flaky, tasks.doomed, *([tasks.once] if self._random.random() < 0.1 else [])):
            self._enqueue(task, [task.bind()])

    def _offer(self, jobs):
        batch = f"{self._name}-{next(self._serials)}"
        log.write(log.Offered(batch, jobs))
        return batch

    def _enqueue(self, task, calls, about=None):
        log.write(log.Acknowledged(task.name, [job.id for job in tasks.app.enqueue_many(calls)], about))
        self._count(len(calls))

    def _count(self, jobs):
        self._offered += jobs
        self._tally.add(self._number, jobs)


def main():
    plan, number = json.decode(sys.argv[1], type=Plan), int(sys.argv[2])
    import_module(plan.app)
    producer = Producer(plan, number, Tally(Path(os.environ["CHAOS_FOLDER"]), plan.producers))
    print(f"Producer {number} is ready: enqueueing.", flush=True)
    producer.run()


if __name__ == "__main__":
    main()
