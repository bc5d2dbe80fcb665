"""Durable jobs for real workers."""

import fairlane
from tests.journal import fleet_app, note, wait

app = fleet_app()


@app.task(name="once", at_most_once=True)
def once() -> None:
    fairlane.current().sleep("nap", 1)


@app.task(name="order")
def order() -> str:
    ctx = fairlane.current()
    ctx.step("charge", note, "charge")
    answer = ctx.receive("approval")
    note("approved")
    wait("ship")
    return answer
