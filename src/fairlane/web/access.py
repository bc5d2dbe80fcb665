"""Who may ask for what: the Host, the credentials, where a change came from, and read-only mode."""

import hmac
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum
from inspect import isawaitable
from ipaddress import ip_address
from typing import Final

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from fairlane.errors import InvalidOption

SESSION_SECONDS = 12 * 3600
READS = ("GET", "HEAD")
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([^:]+))(?::\d+)?")


class _Delegated(Enum):
    ALREADY_AUTHENTICATED = "The host app lets only the right people reach the dashboard."


ALREADY_AUTHENTICATED: Final = _Delegated.ALREADY_AUTHENTICATED
Verdict = bool | Response | None
Auth = str | Callable[[Request], Verdict | Awaitable[Verdict]] | _Delegated


class Refusal(HTTPException):
    """`kind` is the `type` of the error in the API."""

    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(status, message)
        self.kind = kind


@dataclass(frozen=True)
class Policy:
    auth: Auth
    read_only: bool
    max_body: int
    loopback_only: bool = False
    """Other Hosts are refused, or else a site could point its own name at this machine and read us."""

    @property
    def token(self) -> Token | None:
        return Token(self.auth) if isinstance(self.auth, str) else None


class Token:
    """A browser trades the token for a signed cookie, which expires and does not give the token away."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        # Cookies are shared between ports, so dashboards with different tokens use different names.
        self.cookie = f"fairlane_{self._sign('name')[:4]}"

    def matches(self, given: str) -> bool:
        return hmac.compare_digest(self._secret, given.strip().encode())

    def is_borne_by(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.matches(given)

    def new_session(self) -> str:
        end = str(int(time.time()) + SESSION_SECONDS)
        return f"{end}.{self._sign(end)}"

    def has_session(self, request: Request) -> bool:
        end, _, signature = request.cookies.get(self.cookie, "").partition(".")
        is_signed = hmac.compare_digest(self._sign(end).encode(), signature.encode())
        return is_signed and end.isdecimal() and time.time() < int(end)

    def _sign(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()


def check_auth(auth: Auth) -> Auth:
    if isinstance(auth, str):
        if not re.fullmatch(r"[ -~]+", token := auth.strip()):
            raise InvalidOption("The token must not be empty, and must be one line of printable ASCII.")
        return token
    # None is refused because it is what an unset environment variable gives.
    if auth is not ALREADY_AUTHENTICATED and not callable(auth):
        raise InvalidOption(
            "auth must be a token, a function of the request, or fairlane.web.ALREADY_AUTHENTICATED, "
            f"not {type(auth).__name__}."
        )
    return auth


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def check_host(policy: Policy, request: Request) -> None:
    host = _HOST.fullmatch(request.headers.get("host", ""))
    if policy.loopback_only and not (host and is_loopback(host[1] or host[2])):
        raise Refusal(
            400,
            "UnknownHost",
            "Without a token, the dashboard answers only to localhost and loopback addresses.",
        )


def check_origin(request: Request, *, is_api: bool) -> None:
    """Pages cannot set these headers, and a form on another site cannot send JSON."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        is_ours = site == "same-origin"
    elif origin:
        is_ours = origin.partition("://")[2].lower() == request.headers.get("host", "?").lower()
    else:
        is_ours = is_api
    if not is_ours:
        raise Refusal(403, "CrossSite", "Changes must come from the dashboard's own pages, or use the API.")
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if is_api and kind != "application/json":
        raise Refusal(415, "NotJson", "Send the header Content-Type: application/json, even with no body.")


async def authenticate(policy: Policy, request: Request) -> Response | None:
    """Returns what the host's function wants sent instead, if anything."""
    if token := policy.token:
        if not (token.is_borne_by(request) or token.has_session(request)):
            raise Refusal(401, "Unauthorized", "Sign in, or send the header Authorization: Bearer <token>.")
    elif callable(policy.auth):
        given = await run_in_threadpool(policy.auth, request)
        verdict = await given if isawaitable(given) else given
        if isinstance(verdict, Response):
            return verdict
        if not verdict:
            raise Refusal(403, "Forbidden", "You are not allowed to use this dashboard.")
        # Another framework's "forbidden" reply, or a method that was not called, is true as well.
        if verdict is not True:
            raise TypeError(f"auth must return True, False or a Response, not {type(verdict).__name__}.")
    return None
