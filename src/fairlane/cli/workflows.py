"""`fairlane workflows`."""

from typing import Annotated

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import options
from fairlane.cli.layout import Cell, Fields, Table, Whole
from fairlane.cli.screen import Screen, as_text
from fairlane.cli.target import on_store
from fairlane.cli.wording import ago, brief
from fairlane.engine.spelling import duration
from fairlane.errors import FairlaneError
from fairlane.model.overview import first_page
from fairlane.model.workflow_info import WorkflowSummary

workflows = Typer(help="List, show, cancel and retry workflows.")

Id = Annotated[str, Argument(help="The workflow's id, or that of any of its jobs.")]


@workflows.command("list")
@on_store
def list_workflows(app: App, screen: Screen, limit: options.Limit = 50, after: options.After = None) -> None:
    """List the workflows, newest first."""
    page = first_page(app.workflows.list(after=after), limit, lambda flow: flow.id)
    spare = ("finished", "jobs", "enqueued")
    screen.show(page, Table([*map(_row, page.items)], "There are no workflows.", spare, "error"))
    screen.more(page.next)


@workflows.command("show")
@on_store
def show(
    app: App,
    screen: Screen,
    id: Id,
    mermaid: Annotated[bool, Option("--mermaid", help="Print its graph as a Mermaid flowchart.")] = False,
) -> None:
    """Show a workflow and its jobs."""
    info = app.workflow(id).info()
    if mermaid:
        chart = info.mermaid()
        screen.show({"id": info.id, "mermaid": chart}, Whole(chart))
        return
    numbers = {node.id: at for at, node in enumerate(info.nodes, 1)}
    rows: list[dict[str, Cell]] = [
        {
            "#": numbers[node.id],
            "job": None if node.role == "join" else node.id,
            "task": node.task,
            "state": node.state,
            "role": node.role,
            "after": brief(", ".join(str(numbers[each]) for each in node.inputs if each in numbers)),
        }
        for node in info.nodes
    ]
    screen.show(info, Fields(_row(info)), "", Table(rows, spare=["role"], prose="after"))


@workflows.command("result")
@on_store
def result(app: App, screen: Screen, id: Id, timeout: options.Patience = None) -> None:
    """Wait for a workflow, and print its result."""
    value = app.workflow(id).result(options.read("--timeout", timeout, duration))
    screen.show(value, Whole(as_text(value)))


@workflows.command("cancel")
@on_store
def cancel(app: App, screen: Screen, id: Id) -> None:
    """Cancel every job of a workflow that has not finished."""
    if not (flow := app.workflow(id)).cancel():
        raise FairlaneError(f"Workflow {flow.id} has nothing to cancel: it is {flow.info().state}.")
    screen.show({"id": flow.id, "cancelled": True}, f"Cancelled workflow {flow.id}.")


@workflows.command("retry")
@on_store
def retry(app: App, screen: Screen, id: Id) -> None:
    """Run again what did not succeed."""
    if not (flow := app.workflow(id)).retry():
        raise FairlaneError(f"Workflow {flow.id} has nothing to retry: it is {flow.info().state}.")
    screen.show({"id": flow.id, "retried": True}, f"Retried workflow {flow.id}.")


def _row(flow: WorkflowSummary) -> dict[str, Cell]:
    return {
        "workflow": flow.id,
        "name": flow.name,
        "state": flow.state,
        "jobs": flow.jobs,
        "enqueued": ago(flow.enqueued_at),
        "finished": ago(flow.finished_at),
        "error": brief(flow.error),
    }
