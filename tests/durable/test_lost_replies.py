"""Durable calls take effect once when the first reply to every commit is lost."""

import pytest

from fairlane import current
from tests.engine.test_lost_replies import lost  # noqa: F401 - it is an autouse fixture


@pytest.mark.usefixtures("small_pages")
def test_steps_events_children_and_signals_each_happen_once(app, kit, run):
    def order() -> list[int]:
        ctx = current()
        ctx.emit(ctx.step("one", kit.number, 0))
        few = ctx.gather("few", [kit.number.bind(1)])
        staged = ctx.gather("staged", map(kit.number.bind, range(2, 12)))
        return [*few, *staged, ctx.receive("n"), ctx.receive("n")]

    job = run(order)
    assert [job.signal("n", 12, idempotency_key="k"), job.signal("n", 13)] == [True, True]
    app.run(burst=True)
    assert (job.result(0), sorted(kit.ran)) == (list(range(1, 14)), list(range(12)))
    assert [event.value for event in job.stream()] == [0]
