"""Random graphs, with other actors' whole turns slipped in between one actor's reads and its commit."""

import random
from functools import partial
from itertools import count

import pytest

from fairlane.engine import cascade, debts, keys
from fairlane.engine.settle import settle
from fairlane.model.attempt import DOOMED, RETURNED, Ending, TaskPolicy
from fairlane.model.change import Change
from fairlane.model.details import Failure
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane
from fairlane.model.state import READY
from fairlane.model.stored import Record
from fairlane.store.contract import Want
from tests.workflows.graphs import check_at_rest, random_workflow, working_nodes

LEASE = f"{keys.LEASE}/test:1"


class World:
    """Plays workers and users against one workflow, a move at a time."""

    def __init__(self, app, seed):
        def node(number: int, needs: list[int], inputs: list[tuple[int, int]], winners: list[int]) -> int: ...

        self.app, self.store, self.chance = app, app._runtime.store, random.Random(seed)
        self.codec = (task := app.task(node, name="node")).options.codec
        self.flow = random_workflow(app, self.chance, task.bind, app.task(lambda: None, name="handler"), 10)
        self.jobs = [app.job(each.id) for each in working_nodes(self.flow)]
        self.store.apply(Change(put=[Record.new(LEASE)]))
        self.running, self.sequence, self.depth, self.is_wild = [], count(1), 0, True

    def move(self):
        job = self.chance.choice(self.jobs)
        moves = {self.take: 8, self.end: 8, self.pay: 10}
        if self.is_wild:
            moves |= {job.cancel: 2, job.retry: 3, self.flow.retry: 2, self.flow.cancel: 0.2}
        self.chance.choices(list(moves), list(moves.values()))[0]()

    def interrupted(self, apply, change):
        self.depth += 1
        while self.depth < 3 and self.chance.random() < 0.4:
            self.move()
        self.depth -= 1
        return apply(change)

    def take(self):
        if plan := [Want(lane, 3) for lane, _ in self.store.scan(READY)]:
            taken = self.store.take(LEASE, next(self.sequence), plan).jobs
            nodes = {node.id: node for node in self.flow.info().nodes}
            for node in (nodes[id_text(job.id)] for job in taken):
                assert node.role == "cleanup" or all(nodes[id].state == "succeeded" for id in node.inputs)
            self.running += taken

    def end(self):
        self.chance.shuffle(self.running)
        cut = self.chance.randint(1, 3)
        ending, self.running = self.running[:cut], self.running[cut:]
        settle(self.store, LEASE, "test", [(job, TaskPolicy(), self.outcome(job)) for job in ending])

    def outcome(self, job):
        if Lane.parse(job.lane).task == "handler":
            return Ending(0, RETURNED)
        (number, _, inputs, winners), _ = self.codec.decode(job.payload)
        assert all(expected == value for expected, value in inputs) and len(set(winners)) == len(winners)
        if self.is_wild and self.chance.random() < 0.25:
            return Ending(0, DOOMED, error=Failure("Fail", "by chance"))
        return Ending(0, RETURNED, result=self.codec.encode_result(number))

    def owed(self):
        return list(self.store.list_records(f"{keys.OWED}/"))

    def pay(self):
        if owed := sorted(self.owed(), key=lambda debt: debt.due):
            debts.pay_some(self.store, self.chance.sample(owed, self.chance.randint(1, len(owed))))

    def come_to_rest(self):
        self.is_wild = False
        while self.running or self.owed() or self.store.scan(READY):
            self.move()
        check_at_rest(self.flow)


@pytest.mark.parametrize("seed", range(5))
def test_every_interleaving_comes_to_rest_and_one_retry_finishes_it(app, seed, monkeypatch):
    world = World(app, seed)
    monkeypatch.setattr(cascade, "_MOST_TARGETS", world.chance.choice([2, 12, 2000]))
    monkeypatch.setattr(debts, "pay", lambda store, owed: None)
    monkeypatch.setattr(world.store, "apply", partial(world.interrupted, world.store.apply))
    for _ in range(world.chance.randint(10, 60)):
        world.move()
    world.come_to_rest()
    world.flow.retry()
    world.come_to_rest()
    assert world.flow.result(0) == 9
