"""One request, as handlers see it: the app, its checked input, and the way to render a page."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from typing import Any, cast
from urllib.parse import parse_qsl, quote, urlencode

from msgspec import DecodeError, ValidationError, convert, json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response

from fairlane.app import App
from fairlane.errors import InvalidOption, suggestion
from fairlane.web.access import Policy, Refusal
from fairlane.web.replies import as_json
from fairlane.web.templating import TEMPLATES

FILTERS = ("state", "task", "queue", "group", "error")
ROOT = "fairlane.root_path"
"""The key in the scope of the dashboard's own root_path, which a mount inside it would lengthen."""
_MOST_FIELDS = 200

Handler = Callable[["Visit"], object]
"""Sync handlers run on a thread. What is not a Response is sent as JSON."""
Routes = list[tuple[str, str, Handler]]


class Visit:
    def __init__(self, app: App, policy: Policy, request: Request) -> None:
        self.app, self.policy, self.request = app, policy, request
        self.query = request.query_params
        root: str = request.scope[ROOT]
        self.base = quote(root)
        """The path that the dashboard is mounted at, with no slash at its end."""
        self.path: str = request.scope["path"].removeprefix(root)
        self.is_api = self.path.startswith("/api/") or self.path == "/metrics"
        self.wants_json = self.is_api or request.headers.get("accept") == "application/json"
        self._body = b""

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    async def run(self, handler: Handler) -> Response:
        if iscoroutinefunction(handler):
            return await self._unless_abandoned(cast(Awaitable[object], handler(self)))
        return await run_in_threadpool(lambda: _response(handler(self)))

    async def _unless_abandoned(self, answer: Awaitable[object]) -> Response:
        """An async handler may wait for long, so it is stopped if the client leaves."""

        async def departure() -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass

        work, gone = asyncio.ensure_future(answer), asyncio.ensure_future(departure())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            return _response(work.result()) if work.done() else Response(status_code=204)
        finally:
            work.cancel()
            gone.cancel()

    async def read_body(self) -> None:
        most, chunks, size = self.policy.max_body, [], 0
        too_large = Refusal(413, "BodyTooLarge", f"A request's body may take {most:,} bytes.")
        declared = self.request.headers.get("content-length", "")
        if declared.isdecimal() and (len(declared) > 18 or int(declared) > most):
            raise too_large
        try:
            async for chunk in self.request.stream():
                if (size := size + len(chunk)) > most:
                    raise too_large
                chunks.append(chunk)
        except ClientDisconnect:
            raise InvalidOption("The request ended before its body did.") from None
        self._body = b"".join(chunks)

    def json[T](self, kind: type[T]) -> T:
        self.allow()
        try:
            return json.decode(self._body.removeprefix(BOM_UTF8).strip() or b"{}", type=kind)
        except (DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidOption(f"The body cannot be used: {error}.") from None

    def form(self) -> dict[str, str]:
        try:
            fields = parse_qsl(self._body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
        except ValueError as error:
            raise InvalidOption(f"The form cannot be read: {error}.") from None
        return dict(fields)

    def allow(self, *names: str) -> None:
        """A mistyped filter must not pass for no filter."""
        for name in self.query:
            if name not in names:
                raise InvalidOption(f'Unknown query parameter "{name}".{suggestion(name, names)}')

    def parameter[T](self, name: str, kind: type[T], default: T) -> T:
        try:
            return convert(self.query[name].strip(), kind, strict=False) if name in self.query else default
        except ValidationError:
            wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
            raise InvalidOption(f"{name} must be {wanted}, not {self.query[name][:40]!r}.") from None

    def filters(self) -> dict[str, Any]:
        return {name: values for name in FILTERS if (values := self.query.getlist(name))}

    def here(self, **changes: object) -> str:
        """This page's address below the base, with some of its query changed, or removed by None."""
        return self.path + query_of({name: self.query.getlist(name) for name in self.query} | changes)

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        def url(path: str, /, **query: object) -> str:
            return self.base + path + query_of(query)

        page = TEMPLATES.get_template(f"{template}.html")
        return HTMLResponse(
            page.render(values, visit=self, url=url, writable=not self.policy.read_only), status
        )


def query_of(fields: dict[str, Any]) -> str:
    query = urlencode({name: value for name, value in fields.items() if value is not None}, doseq=True)
    return f"?{query}" if query else ""


def _response(value: object) -> Response:
    return value if isinstance(value, Response) else as_json(value)
