"""The shapes of charts and of workflows, and how numbers are worded."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlane import NodeInfo, State
from fairlane.model.stats import Activity, Point
from fairlane.web import charts, graph, wording


def node(id, *inputs, task="task", state=State.SUCCEEDED):
    return NodeInfo(str(id), task, state, "job", [*map(str, inputs)])


def test_a_wide_fan_is_one_box_that_leads_to_its_failure():
    fan = [node(n, "root", state=State.FAILED if n == 700 else State.SUCCEEDED) for n in range(1000)]
    drawing = graph.draw([node("root"), *fan, node("end", *range(1000), state=State.CANCELLED)])
    assert [box.caption for box in drawing.boxes] == ["succeeded", "1 of 1,000 failed", "cancelled"]
    assert (drawing.boxes[1].lead.id, len(drawing.edges)) == ("700", 2)


def test_a_long_chain_keeps_its_ends():
    drawing = graph.draw([node(n, n - 1, task=f"step{n % 3}") for n in range(5000)])
    assert [(box.title, len(box.nodes)) for box in drawing.boxes] == [
        ("step0", 1),
        ("3 tasks", 4998),
        ("step1", 1),
    ]


@settings(max_examples=40)
@given(st.randoms(use_true_random=False), st.integers(0, 150), st.integers(1, 40))
def test_any_workflow_fits_with_each_job_in_one_box_after_its_inputs(random, size, reach):
    nodes = [
        node(n, *(n - random.randint(1, reach) for _ in range(random.randint(0, 2))), task=f"t{n % reach}")
        for n in range(size)
    ]
    boxes = graph.draw(nodes[::-1]).boxes
    assert sorted(int(each.id) for box in boxes for each in box.nodes) == [*range(size)]
    assert len({(box.x, box.y) for box in boxes}) == len(boxes) <= graph.MOST_ROWS * graph.MOST_COLUMNS
    across = {each.id: box.x for box in boxes for each in box.nodes}
    assert all(across[id] <= across[each.id] for each in nodes for id in each.inputs if id in across)


def test_bars_stack_to_a_round_scale_and_lines_break_where_nothing_ran():
    idle = Point(datetime(2030, 1, 1, tzinfo=UTC), 0, 0, 0, 0, None, None, None, None)
    busy = replace(idle, failed=10, retried=25, wait_p50=30, wait_p95=90)
    throughput, failures, wait, _ = charts.draw(Activity(60, [busy, idle, busy, busy], busy, {}, {}))
    assert (throughput.scale, failures.scale, wait.scale) == ([], ["40", "20", "0"], ["2 min", "1 min", "0"])
    assert [series.path.split("h")[0] for series in failures.series] == [
        "M3.75 100.0v-25.0",
        "M3.75 75.0v-62.5",
    ]
    assert wait.series[1].path == "M12.50 25.0h0M62.50 25.0L87.50 25.0h0"
    assert wait.readings[0][1] == "p50 30 s, p95 1 min 30 s"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0 ms"), (0.1234, "123 ms"), (0.9999, "1 s"), (9.99, "10 s"), (59.9, "1 min"), (90_000, "1 d 1 h")],
)
def test_a_duration_is_rounded_to_what_people_read(seconds, words):
    assert wording.duration(seconds) == words
