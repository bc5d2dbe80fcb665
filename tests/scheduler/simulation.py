"""A worker with no store and no clock, which drives a policy through the public protocol."""

import heapq
import random
from collections import Counter, defaultdict, deque

from fairlane.model.time import micros
from fairlane.scheduler import Lane

ESTIMATE = 0.05


def lane(group, priority=0, task="task"):
    return Lane("queue", priority, group, task)


class Simulation:
    def __init__(self, scheduler, seed, slots=4):
        self.scheduler, self.slots = scheduler, slots
        self.now = 0
        self._random = random.Random(seed)
        self._ready = defaultdict(deque)
        self._running = []
        self._last_rank = 0

    def enqueue(self, lane, jobs, seconds=ESTIMATE):
        """Each job takes `seconds`, give or take a half."""
        for _ in range(jobs):
            self._last_rank = max(self.now, self._last_rank + 1)
            self._ready[lane].append((self._last_rank, seconds * self._random.uniform(0.5, 1.5)))
        self._show(lane)

    def skip_to(self, seconds):
        self._running.clear()
        self.now = micros(seconds)

    def run(self, starts):
        """The lanes and lengths of the next so many jobs to start."""
        started = []
        while len(started) < starts:
            if len(self._running) < self.slots and (lane := self.scheduler.pick(self.now)):
                _, seconds = self._ready[lane].popleft()
                self.scheduler.charge(lane, 1, ESTIMATE)
                self._show(lane)
                end = self.now + micros(seconds)
                heapq.heappush(self._running, (end, self._random.random(), lane, seconds))
                started.append((lane, seconds))
            elif self._running:
                self.now, _, lane, seconds = heapq.heappop(self._running)
                self.scheduler.charge(lane, 0, seconds - ESTIMATE)
            else:
                break
        return started

    def groups(self, starts):
        return [lane.group for lane, _ in self.run(starts)]

    def time_by_group(self, starts):
        totals = Counter()
        for lane, seconds in self.run(starts):
            totals[lane.group] += seconds
        return totals

    def _show(self, lane):
        if self._ready[lane]:
            self.scheduler.offer(lane, self._ready[lane][0][0])
        else:
            self.scheduler.withdraw(lane)
