"""Seeded random graphs, and what must hold of them once everything has come to rest."""

from fairlane import first

FINAL = {"succeeded", "failed", "cancelled"}


def random_workflow(app, chance, bind, handler, size):
    """`bind(number, needs, inputs, winners)` makes a call. Every node leads to the last."""
    calls, unused = [], set()
    for number in range(size):
        earlier = range(number)
        needs = (
            sorted(unused) if number == size - 1 else chance.sample(earlier, min(number, chance.randrange(3)))
        )
        members = chance.sample(earlier, min(number, 3)) if chance.random() < 0.3 else []
        winners = []
        if members:
            of = [calls[each] for each in members]
            winners = first(chance.randint(1, len(of)), of=of, cancel_rest=chance.random() < 0.7)
        by_data = [each for each in needs if chance.random() < 0.6]
        call = bind(number, needs, [(each, calls[each].output) for each in by_data], winners)
        calls.append(call.after([calls[each] for each in needs if each not in by_data]))
        unused = unused - {*needs, *members} | {number}
    return app.enqueue_workflow(calls[-1], on_success=handler.bind(), cleanup=handler.bind())


def working_nodes(flow):
    return [node for node in flow.info().nodes if node.role in ("job", "result")]


def check_at_rest(flow):
    info = flow.info()
    roles = {node.role: node.state for node in info.nodes}
    assert {node.state for node in info.nodes if node.role != "join"} <= FINAL, info.mermaid()
    if info.state == "succeeded":
        assert (roles["on_success"], roles.get("cleanup", "succeeded")) == ("succeeded", "succeeded")
    else:
        assert (roles["on_success"], roles["cleanup"]) == ("cancelled", "succeeded")
