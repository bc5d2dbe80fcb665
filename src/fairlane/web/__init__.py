"""The dashboard and the HTTP API: `dashboard` to mount them, and `serve` to run them by themselves."""

from collections.abc import Callable

from fairlane.app import App
from fairlane.errors import InvalidOption, MissingExtra
from fairlane.model.options import whole_number

try:
    from fairlane.web import server, site
    from fairlane.web.access import ALREADY_AUTHENTICATED, Auth, Policy, check_auth, is_loopback
except ModuleNotFoundError as error:
    raise MissingExtra.of("The dashboard", "web", error) from error

lazy from starlette.types import ASGIApp

__all__ = ["ALREADY_AUTHENTICATED", "dashboard", "serve"]

_MAX_BODY = 2**20


def dashboard(app: App, *, auth: Auth, read_only: bool = False, max_body: int = _MAX_BODY) -> ASGIApp:
    """An ASGI app, which may be mounted under any path.

    `auth` is a token, a sync or async function that is given the request and returns True to let it in,
    or `ALREADY_AUTHENTICATED`. `max_body` bounds a request's body, in bytes.
    """
    return site.build(app, Policy(check_auth(auth), read_only, whole_number("max_body", max_body)))


def serve(
    app: App,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    read_only: bool = False,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. `ready` is called with the URL once it listens. Port 0 picks one."""
    host = host.strip().strip("[]")
    if token is None and not is_loopback(host):
        raise InvalidOption(
            f'Other machines could reach a dashboard on "{host}", so it needs a token. '
            "Give one, or listen on 127.0.0.1."
        )
    auth = ALREADY_AUTHENTICATED if token is None else check_auth(token)
    policy = Policy(auth, read_only, _MAX_BODY, loopback_only=token is None)
    server.run(site.build(app, policy), host, whole_number("port", port, least=0, most=65535), ready)
