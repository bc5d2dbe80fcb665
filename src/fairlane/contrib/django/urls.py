"""The dashboard, for staff: `path("jobs/", include("fairlane.contrib.django.urls"))`."""

import inspect
from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponseBase
from django.urls import NoReverseMatch, URLPattern, re_path, reverse
from django.views.decorators.csrf import csrf_exempt

from fairlane import web
from fairlane.contrib.django import app, bridge, runtime

Test = Callable[[Any], bool]


def _is_staff(user: Any) -> bool:
    return bool(user.is_active and user.is_staff)


def _passes(user: Any, test: Test, name: str) -> bool:
    """A coroutine or a method is true whoever the user is, and so is no answer."""
    answer: object = test(user)
    if inspect.isawaitable(answer) or inspect.isroutine(answer):
        raise ImproperlyConfigured(
            f"The dashboard's {name} returned a {type(answer).__name__}. "
            "Give a sync function that returns True or False."
        )
    return bool(answer)


def dashboard(*, allow: Test = _is_staff, read_only: bool | Test = False) -> tuple[list[URLPattern], str]:
    """For `include()`. `allow`, and `read_only` if it is a function, are given the user who has logged in."""
    sites = {
        flag: web.dashboard(app, auth=web.ALREADY_AUTHENTICATED, read_only=flag) for flag in (False, True)
    }

    @login_not_required  # it sends people to the admin's login itself
    @csrf_exempt  # the dashboard refuses changes that come from other sites itself
    def view(request: HttpRequest, path: str = "") -> HttpResponseBase:
        if not request.user.is_authenticated:
            return _to_login(request)
        if not _passes(request.user, allow, "allow"):
            raise PermissionDenied
        runtime.set_up()
        site = sites[
            _passes(request.user, read_only, "read_only") if callable(read_only) else bool(read_only)
        ]
        return bridge.respond(site, request, request.path.removesuffix(path).removesuffix("/"))

    # On SQLite, a request's transaction would hold the very lock that the dashboard's change waits for.
    for alias in connections:
        transaction.non_atomic_requests(alias)(view)
    return [re_path(r"^$", view, name="dashboard"), re_path(r"^(?P<path>[\s\S]+)\Z", view)], "fairlane"


def _to_login(request: HttpRequest) -> HttpResponseBase:
    from django.contrib.auth.views import redirect_to_login

    try:
        login = reverse("admin:login")
    except NoReverseMatch:
        login = None
    return redirect_to_login(request.get_full_path(), login)


urlpatterns, app_name = dashboard()
