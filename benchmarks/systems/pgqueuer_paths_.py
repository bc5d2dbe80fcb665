"""PgQueuer with one feature in use, which `BENCH_TASKS` names. It carries bytes, so this encodes for it."""

import time
from datetime import timedelta

import msgspec
from pgqueuer import QueueManager, RetryRequested

from benchmarks import shapes
from benchmarks.probe import hit, stamps
from benchmarks.producing import CHUNK
from benchmarks.shapes import CASE
from benchmarks.systems import pgqueuer_ as base

ARGUMENT = shapes.argument()
HALF = len(stamps.times) // 2
connect, install = base.connect, base.install
encode, decode = {
    "dataclass": (msgspec.msgpack.encode, msgspec.msgpack.Decoder(shapes.Order).decode),
    "pydantic": (lambda model: model.model_dump_json().encode(), shapes.OrderModel.model_validate_json),
}.get(CASE, (bytes, bytes))


async def enqueue_all(count, due):
    step = max(1, min(CHUNK, 2**23 // shapes.SIZES.get(CASE, 1)))
    for first in range(0, count, step):
        payloads = [n.to_bytes(4) + encode(ARGUMENT) for n in range(first, min(first + step, count))]
        size, delay = len(payloads), timedelta(seconds=due - time.time() if due else 0)
        await base.queries.enqueue(["job"] * size, payloads, [0] * size, [delay] * size)


async def work():
    await connect()
    manager = QueueManager(base.queries)

    @manager.entrypoint("job")
    async def job(entry):
        number = int.from_bytes(entry.payload[:4])
        decode(entry.payload[4:])
        if CASE == "retry" and not stamps.times[number + HALF]:
            hit(number + HALF)
            raise RetryRequested
        hit(number)

    await manager.run(batch_size=50 if CASE == "payload-2m" else 500)
