"""Reads that both the pages and the API make, where Fairlane's own call is not already a page."""

from fairlane.app import App
from fairlane.errors import WorkflowNotFound
from fairlane.model.options import whole_number
from fairlane.model.overview import Page, first_page
from fairlane.model.schedule import ScheduleInfo
from fairlane.model.workflow_info import WorkflowSummary

MOST_NODES_UNASKED = 2000
"""Describing a workflow reads every job of it, so a larger one is described only on request."""


def schedules(app: App, after: str | None, limit: int) -> Page[ScheduleInfo]:
    found = app.schedules.list(after=after, limit=whole_number("limit", limit, most=1000) + 1)
    return first_page(found, limit, lambda schedule: schedule.name)


def workflows(app: App, after: str | None, limit: int) -> Page[WorkflowSummary]:
    return first_page(
        app.workflows.list(after=after), whole_number("limit", limit, most=1000), lambda w: w.id
    )


def workflow(app: App, id: str, *, in_full: bool) -> WorkflowSummary:
    """A `WorkflowInfo`, unless it is large and was not asked for in full."""
    handle = app.workflow(id)
    if not in_full and (summary := handle.summary()).jobs > MOST_NODES_UNASKED:
        return summary
    return handle.info()


def is_workflow(app: App, id: str) -> bool:
    try:
        return app.workflow(id).id == id
    except WorkflowNotFound:
        return False
