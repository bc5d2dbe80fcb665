"""The routes of the JSON API, and /metrics."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from starlette.responses import Response

from fairlane.errors import InvalidOption
from fairlane.model.overview import Page
from fairlane.web import enqueuing, following, listings
from fairlane.web.actions import ACTIONS, Action
from fairlane.web.visit import FILTERS, Handler, Routes, Visit

_PAGING = ("after", "limit")


def _read(path: str, read: Handler, *parameters: str) -> tuple[str, str, Handler]:
    def handler(visit: Visit) -> object:
        visit.allow(*parameters)
        return read(visit)

    return "GET", f"/api{path}", handler


def _listing(path: str, read: Callable[[Visit], Sequence[Any]]) -> tuple[str, str, Handler]:
    return _read(path, lambda visit: Page([*read(visit)], None))


def _paging(visit: Visit) -> dict[str, Any]:
    return {"after": visit.query.get("after") or None, "limit": visit.parameter("limit", int, 50)}


def _name(visit: Visit) -> str:
    if "name" not in visit.query:
        raise InvalidOption("Give the query parameter name.")
    return visit.query["name"]


def _limit_keys(visit: Visit) -> object:
    page = visit.app.limits.keys(_name(visit), **_paging(visit))
    return Page([{"key": key, "usage": usage} for key, usage in page.items], page.next)


def _schedule(visit: Visit) -> object:
    schedules, name = visit.app.schedules, _name(visit)
    return {"schedule": schedules.get(name), "upcoming": schedules.upcoming(name)}


def _activity(visit: Visit) -> object:
    span: Any = visit.query.get("span", "hour")
    return visit.app.stats.activity(span)


def _workflow(visit: Visit) -> object:
    return listings.workflow(visit.app, visit.id, in_full=visit.parameter("full", bool, False))


def _about(visit: Visit) -> object:
    app, policy = visit.app, visit.policy
    return {
        "store": app.url,
        "namespace": app.namespace,
        "read_only": policy.read_only,
        "max_body": policy.max_body,
    }


def _metrics(visit: Visit) -> Response:
    return Response(visit.app.stats.prometheus(), media_type="text/plain; version=0.0.4; charset=utf-8")


def _change(action: Action[Any], visit: Visit) -> object:
    return action.run(visit, visit.json(action.body)).data


ROUTES: Routes = [
    _read("/", _about),
    _read("/counts", lambda v: v.app.jobs.counts(**v.filters()), *FILTERS[:-1]),
    _read("/activity", _activity, "span"),
    _read("/blocked", lambda v: v.app.jobs.blocked()),
    _read("/failures", lambda v: v.app.jobs.failures(**v.filters()), "task", "queue", "group"),
    _read("/jobs", lambda v: v.app.jobs.page(**_paging(v), **v.filters()), *FILTERS, *_PAGING),
    _read("/jobs/{id}", lambda v: v.app.jobs.inspect(v.id)),
    ("GET", "/api/jobs/{id}/result", following.result),
    ("GET", "/api/jobs/{id}/events", following.events),
    ("GET", "/api/jobs/{id}/stream", following.stream),
    _listing("/queues", lambda v: v.app.queues.list()),
    _listing("/tasks", lambda v: v.app.tasks.list()),
    _read("/groups", lambda v: v.app.groups.page(**_paging(v)), *_PAGING),
    _listing("/groups/busiest", lambda v: v.app.groups.load()),
    _read("/groups/show", lambda v: v.app.groups.load([_name(v)])[0], "name"),
    _listing("/limits", lambda v: v.app.limits.list()),
    _read("/limits/keys", _limit_keys, "name", *_PAGING),
    _read("/limits/usage", lambda v: v.app.limits.usage(_name(v), v.query.get("key")), "name", "key"),
    _read("/schedules", lambda v: listings.schedules(v.app, **_paging(v)), *_PAGING),
    _read("/schedules/show", _schedule, "name"),
    _read("/workflows", lambda v: listings.workflows(v.app, **_paging(v)), *_PAGING),
    _read("/workflows/{id}", _workflow, "full"),
    _listing("/workers", lambda v: v.app.workers.list()),
    _listing("/health", lambda v: v.app.check()),
    ("GET", "/metrics", _metrics),
    ("POST", "/api/jobs", enqueuing.enqueue),
    *(("POST", f"/api{path}", partial(_change, action)) for path, action in ACTIONS.items()),
]
