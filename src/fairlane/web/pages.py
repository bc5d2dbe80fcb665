"""The dashboard's pages: what each reads, and the template that shows it."""

from typing import Any
from uuid import UUID

from starlette.responses import RedirectResponse, Response

from fairlane.errors import UnknownLimit, suggestion
from fairlane.model.overview import Page
from fairlane.model.workflow_info import WorkflowInfo
from fairlane.web import charts, graph, listings
from fairlane.web.visit import Routes, Visit

_PAGE = 50
_NODES_LISTED = 100


def _after(visit: Visit) -> str | None:
    return visit.query.get("after") or None


def _filters(visit: Visit) -> dict[str, Any]:
    """A box that is left empty filters nothing."""
    return {name: kept for name, values in visit.filters().items() if (kept := [*filter(None, values)])}


def _without(filters: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: values for name, values in filters.items() if name not in names}


def overview(visit: Visit) -> Response:
    app = visit.app
    span: Any = visit.query.get("span", "hour")
    activity = app.stats.activity(span)
    return visit.render(
        "overview",
        span=span,
        counts=app.jobs.counts(),
        activity=activity,
        charts=charts.draw(activity),
        blocked=app.jobs.blocked(),
        workers=[worker for worker in app.workers.list() if worker.alive],
    )


def jobs(visit: Visit) -> Response:
    app, filters = visit.app, _filters(visit)
    return visit.render(
        "jobs",
        filters=filters,
        page=app.jobs.page(after=_after(visit), limit=_PAGE, **filters),
        counts=app.jobs.counts(**_without(filters, "state", "error")),
        tasks=app.tasks.list(),
    )


def find(visit: Visit) -> Response:
    """By the id of a job or of a workflow, as it may have been copied out of a log."""
    text = visit.query.get("id", "").strip().strip("\"'<>.,")
    try:
        id = str(UUID(text))
    except ValueError:
        return visit.render("find", 404 if text else 200, text=text)
    is_workflow = id.endswith("ffffff") and listings.is_workflow(visit.app, id)
    return RedirectResponse(f"{visit.base}/{'workflows' if is_workflow else 'jobs'}/{id}", 303)


def job(visit: Visit) -> Response:
    return visit.render("job", detail=visit.app.jobs.inspect(visit.id))


def failures(visit: Visit) -> Response:
    filters = _without(_filters(visit), "state", "error")
    return visit.render("failures", filters=filters, failures=visit.app.jobs.failures(**filters))


def groups(visit: Visit) -> Response:
    app, name = visit.app, visit.query.get("name")
    page = (
        Page([*app.groups.load([name])], None) if name else app.groups.page(after=_after(visit), limit=_PAGE)
    )
    busiest = app.groups.load() if page.next and not _after(visit) else []
    return visit.render("groups", page=page, busiest=busiest, name=name)


def queues(visit: Visit) -> Response:
    return visit.render("queues", queues=visit.app.queues.list())


def tasks(visit: Visit) -> Response:
    return visit.render("tasks", tasks=visit.app.tasks.list(), activity=visit.app.stats.activity("hour"))


def limits(visit: Visit) -> Response:
    found = visit.app.limits.list()
    keys = {each.name: visit.app.limits.keys(each.name, limit=4) for each in found[:_PAGE] if each.per}
    return visit.render("limits", limits=found, keys=keys)


def limit(visit: Visit) -> Response:
    app, name, key = visit.app, visit.query.get("name", ""), visit.query.get("key")
    if name not in (known := {each.name: each for each in app.limits.list()}):
        raise UnknownLimit(f'Unknown limit "{name}".{suggestion(name, known)}')
    if key:
        page = Page([(key, app.limits.usage(name, key))], None)
    else:
        page = app.limits.keys(name, after=_after(visit), limit=_PAGE)
    return visit.render("limit", limit=known[name], page=page, key=key)


def schedules(visit: Visit) -> Response:
    return visit.render("schedules", page=listings.schedules(visit.app, _after(visit), _PAGE))


def schedule(visit: Visit) -> Response:
    name, all_of_them = visit.query.get("name", ""), visit.app.schedules
    return visit.render("schedule", schedule=all_of_them.get(name), upcoming=all_of_them.upcoming(name))


def workflows(visit: Visit) -> Response:
    return visit.render("workflows", page=listings.workflows(visit.app, _after(visit), _PAGE))


def workflow(visit: Visit) -> Response:
    flow = listings.workflow(visit.app, visit.id, in_full=visit.parameter("full", bool, False))
    if not isinstance(flow, WorkflowInfo):
        return visit.render("workflow", flow=flow, drawing=None, is_large=True)
    members = [node for node in flow.nodes if node.role != "join"]
    return visit.render(
        "workflow",
        flow=flow,
        drawing=graph.draw(flow.nodes),
        members=sorted(members, key=graph.urgency)[:_NODES_LISTED],
        is_large=flow.jobs > listings.MOST_NODES_UNASKED,
    )


def workers(visit: Visit) -> Response:
    return visit.render("workers", workers=visit.app.workers.list())


def health(visit: Visit) -> Response:
    return visit.render("health", findings=visit.app.check())


ROUTES: Routes = [
    ("GET", "/", overview),
    ("GET", "/jobs/{id}", job),
    ("GET", "/limits/show", limit),
    ("GET", "/schedules/show", schedule),
    ("GET", "/workflows/{id}", workflow),
    *(
        ("GET", f"/{page.__name__}", page)
        for page in (
            jobs,
            find,
            failures,
            groups,
            queues,
            tasks,
            limits,
            schedules,
            workflows,
            workers,
            health,
        )
    ),
]
