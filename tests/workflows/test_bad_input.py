"""Calls that make no workflow are refused by name, and enqueue nothing."""

import pytest

from fairlane import (
    InvalidArguments,
    InvalidOption,
    InvalidWorkflow,
    PayloadTooLarge,
    PlaceholderUsed,
    WorkflowNotFound,
    first,
)
from fairlane.engine import layout


@pytest.fixture
def store_kind():
    """All of this is refused before any store is written."""
    return "sqlite"


@pytest.fixture(autouse=True)
def nothing_is_enqueued(app):
    yield
    assert not any(app.jobs.counts().values())


def test_an_output_that_cannot_fit_its_parameter(app, kit):
    with pytest.raises(
        InvalidArguments, match=r'"values" of total .* output of number is int, .* list\[int\]'
    ):
        app.enqueue_workflow(kit.total.bind(kit.number.bind(1).output))


def test_an_output_in_a_plain_enqueue(app, kit):
    one = kit.number.bind(1)
    for enqueue in (
        lambda: kit.number.enqueue(one.output),
        lambda: app.enqueue("total", args=[[one.output]]),
        lambda: app.enqueue_many([kit.total.bind(first(1, of=[one]))]),
        lambda: app.enqueue_many([kit.note.bind().after(one)]),
    ):
        with pytest.raises(InvalidArguments, match=r"enqueue_workflow\(\)"):
            enqueue()


@pytest.mark.parametrize(
    "use",
    [
        bool,
        str,
        list,
        int,
        lambda o: o.real,
        lambda o: f"{o}",
        lambda o: o + 1,
        lambda o: o == 1,
        lambda o: {o: 1},
    ],
)
def test_using_an_output_as_the_value(kit, use):
    with pytest.raises(PlaceholderUsed, match="<output of number> is a placeholder"):
        use(kit.number.bind(1).output)


def test_first_with_too_few_or_the_wrong_inputs(kit):
    one = kit.number.bind(1)
    for k, of, message in [
        (2, [one], r"first\(2\) needs at least 2 calls, and was given 1"),
        (1, [], "was given 0"),
        (1, [one, one], "the same call twice"),
        (1, [kit.number], r"task\.bind"),
        (0, [one], "k must"),
    ]:
        with pytest.raises((InvalidWorkflow, InvalidOption), match=message):
            first(k, of=of)


def test_a_call_where_its_output_was_meant(app, kit):
    with pytest.raises(InvalidWorkflow, match=r"Give its \.output"):
        app.enqueue_workflow(kit.total.bind([kit.number.bind(1)]))


def test_a_list_for_a_workflow(app, kit):
    with pytest.raises(InvalidWorkflow, match=r"task\.bind"):
        app.enqueue_workflow([kit.number.bind(1)])


def test_a_cycle(app, kit):
    one = kit.number.bind(1)
    with pytest.raises(InvalidWorkflow, match="depends on itself"):
        app.enqueue_workflow(one.after(kit.number.bind(one.output)))


def test_handlers_that_cannot_be(app, kit):
    root = kit.number.bind(1)
    with pytest.raises(InvalidWorkflow, match="cannot depend on any"):
        app.enqueue_workflow(root, cleanup=kit.note.bind(root.output))
    with pytest.raises(InvalidWorkflow, match="already a part"):
        app.enqueue_workflow(root, on_success=root)


def test_an_option_that_a_node_cannot_have(app, kit):
    with pytest.raises(InvalidOption, match="idempotency_key cannot be used inside a workflow"):
        app.enqueue_workflow(kit.number.using(idempotency_key="k").bind(1))


def test_a_graph_or_arguments_past_the_limit(app, kit, monkeypatch):
    with pytest.raises(PayloadTooLarge):
        app.enqueue_workflow(kit.note.bind([kit.number.bind(1).output, bytes(5 * 2**20)]))
    monkeypatch.setattr(layout, "MOST_NODES", 10)
    with pytest.raises(InvalidWorkflow, match="may have 10 nodes"):
        app.enqueue_workflow(kit.chain(11))


def test_an_id_that_is_no_workflows(app, kit):
    job = kit.number.enqueue(1)
    for id in (job.id, "nightly"):
        with pytest.raises(WorkflowNotFound, match=id):
            app.workflow(id)
    job.delete()
