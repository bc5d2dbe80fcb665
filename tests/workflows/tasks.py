"""The nodes of random graphs, for real workers."""

import time

import fairlane
from tests.journal import fleet_app, is_open, note

app = fleet_app()


def work(name: str) -> str:
    note("step", name=name)
    time.sleep(0.01)
    return name


@app.task(name="child")
async def child(number: int) -> int:
    return number


@app.task(name="node", retry=fairlane.Retry(attempts=3, backoff=0))
def node(
    graph: int, kind: str, number: int, needs: list[int], inputs: list[tuple[int, int]], winners: list[int]
) -> int:
    ctx = fairlane.current()
    note("start", graph=graph, number=number, needs=needs + winners, inputs=inputs)
    for name in ("one", "two"):
        note("kept", name=ctx.step(name, work, name))
        if kind == "sleeps":
            ctx.sleep(f"after-{name}", 0.02)
        elif kind == "gathers":
            [number] = ctx.gather(f"after-{name}", [child.bind(number)])
        elif kind == "flaky" and ctx.attempt == 1:
            raise OSError("once")
        elif kind == "broken" and not is_open("mended"):
            raise fairlane.Fail("until it is mended")
    note("end", graph=graph, number=number)
    return number


@app.task(name="handler")
def handler() -> None:
    pass
