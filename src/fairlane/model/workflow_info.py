"""What users are told about a workflow."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fairlane.model.details import Failure
from fairlane.model.state import State

Role = Literal["job", "result", "on_success", "cleanup", "join"]

_COLOURS = {
    State.RUNNING: "#bfdbfe",
    State.SUCCEEDED: "#bbf7d0",
    State.FAILED: "#fecaca",
    State.CANCELLED: "#e5e7eb",
}


@dataclass(frozen=True)
class NodeInfo:
    id: str
    """A job's id, unless it is a join."""
    task: str
    state: State
    role: Role
    inputs: list[str]
    """The ids of the nodes that it depends on."""


@dataclass(frozen=True)
class WorkflowSummary:
    id: str
    name: str
    """The task that gives its result."""
    state: State
    """`running` until it has succeeded, failed or been cancelled."""
    error: Failure | None
    jobs: int
    enqueued_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True)
class WorkflowInfo(WorkflowSummary):
    nodes: list[NodeInfo]
    """Jobs, each after those that it depends on, and then joins."""

    def counts(self) -> dict[State, int]:
        """Its jobs by state. Every state is present."""
        found = Counter(node.state for node in self.nodes if node.role != "join")
        return {state: found[state] for state in State}

    def mermaid(self) -> str:
        names = {node.id: f"n{number}" for number, node in enumerate(self.nodes)}
        lines = ["flowchart LR"]
        for node in self.nodes:
            label = f'"{_entities(node.task)}<br>{node.state}"'
            shape = f"{{{label}}}" if node.role == "join" else f"[{label}]"
            lines.append(f"    {names[node.id]}{shape}:::{node.state}")
        for node in self.nodes:
            arrow = "-.->" if node.role == "cleanup" else "-->"
            lines += [f"    {names[each]} {arrow} {names[node.id]}" for each in node.inputs if each in names]
        return "\n".join(
            lines + [f"    classDef {state} fill:{fill},color:#111" for state, fill in _COLOURS.items()]
        )


def _entities(text: str) -> str:
    return "".join(c if c.isalnum() or c in " ._-()" else f"#{ord(c)};" for c in text)
