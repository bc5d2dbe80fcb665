"""Puts the routes together, behind the checks that every request passes, and turns errors into replies."""

from pathlib import Path
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairlane.app import App
from fairlane.errors import FairlaneError
from fairlane.web import access, api, forms, pages
from fairlane.web.access import Policy, Refusal
from fairlane.web.replies import as_json, describe_error
from fairlane.web.visit import ROOT, Handler, Visit

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def build(app: App, policy: Policy) -> Starlette:
    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(app, policy, request)
            return await _admit(visit, is_open=handler in forms.OPEN) or await visit.run(handler)

        return Route(path, endpoint, methods=[method])

    async def on_error(request: Request, error: Exception) -> Response:
        return _failure(Visit(app, policy, request), error)

    static = Mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return Starlette(
        routes=[static, *(route(*each) for each in (*pages.ROUTES, *forms.ROUTES, *api.ROUTES))],
        middleware=[Middleware(_with_headers)],
        exception_handlers={HTTPException: on_error, FairlaneError: on_error},
    )


async def _admit(visit: Visit, *, is_open: bool) -> Response | None:
    """Raises, or returns what to send instead. An open route needs no credentials and changes no jobs."""
    policy, request = visit.policy, visit.request
    access.check_host(policy, request)
    if not is_open and (instead := await access.authenticate(policy, request)):
        return instead
    if request.method not in access.READS:
        if policy.read_only and not is_open:
            raise Refusal(403, "ReadOnly", "This dashboard is read-only.")
        access.check_origin(request, is_api=visit.is_api)
        await visit.read_body()
    return None


def _failure(visit: Visit, error: Exception) -> Response:
    status, problem = describe_error(error)
    if visit.wants_json:
        response = as_json({"error": problem}, status)
    elif status == 401:
        wanted = visit.here() if visit.request.method in access.READS else "/"
        response = RedirectResponse(f"{visit.base}/login?{urlencode({'back': wanted})}", 303)
    else:
        response = visit.render("error", status, problem=problem, code=status)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def secured(scope: Scope, receive: Receive, send: Send) -> None:
        async def add(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # Only static files have an ETag. A browser may keep those if it asks whether they changed.
                headers.update(_HEADERS | ({"Cache-Control": "no-cache"} if "etag" in headers else {}))
            await send(message)

        await app({**scope, ROOT: scope.get("root_path", "").rstrip("/")}, receive, add)

    return secured
