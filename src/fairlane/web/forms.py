"""The dashboard's forms: signing in and out, and each action, with its confirmation.

A form names what it changes in its address, which keeps any text intact, and has what was typed in its
body. The script asks for JSON; without the script, replies are pages and redirects.
"""

import re
from functools import partial
from typing import Any

from msgspec import DecodeError, ValidationError, convert, json
from starlette.responses import RedirectResponse, Response

from fairlane.errors import InvalidOption
from fairlane.web.access import SESSION_SECONDS
from fairlane.web.actions import ACTIONS, Action
from fairlane.web.visit import Routes, Visit

_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,_ \u00a0\u202f]\d{3})+(\.\d+)?")


def _submit(action: Action[Any], visit: Visit) -> object:
    fixed = {name: visit.query.getlist(name) for name in visit.query if name not in ("back", "confirmed")}
    fields = {name: values if len(values) > 1 else values[0] for name, values in fixed.items()}
    try:
        body = convert(fields | _typed(visit.form()), action.body, strict=False)
    except ValidationError as error:
        raise InvalidOption(f"The form cannot be used: {error}.") from None
    if action.ask and "confirmed" not in visit.query:
        question, target = action.ask(visit, body), visit.base + visit.here(confirmed=1)
        if visit.wants_json:
            return {"question": question, "action": target}
        return visit.render("confirm", question=question, action=target, back=_back(visit))
    done = action.run(visit, body)
    onward = done.goes_to and visit.base + done.goes_to
    if visit.wants_json:
        return {"message": done.message, "location": onward}
    return RedirectResponse(onward or _back(visit), 303)


def _typed(form: dict[str, str]) -> dict[str, Any]:
    """All that is typed is numbers, but for a signal. A field such as `hard.tokens` is part of a map."""
    fields: dict[str, Any] = {}
    for name, text in form.items():
        whole, _, unit = name.partition(".")
        if name in ("name", "key"):
            fields[name] = text.strip() or None
        elif name == "value":
            fields[name] = _json(text.strip())
        elif not unit:
            fields[name] = _number(name, text.strip())
        elif isinstance(amounts := fields.setdefault(whole, {}), dict) and text.strip():
            amounts[unit] = _number(f"{whole} {unit}", text.strip())
    return {name: None if value == {} and name != "value" else value for name, value in fields.items()}


def _number(name: str, text: str) -> object:
    digits = re.sub(r"[^\d.]", "", text) if _GROUPED_DIGITS.fullmatch(text) else text.removeprefix("+")
    try:
        return convert(digits, int | float, strict=False) if text else None
    except ValidationError:
        raise InvalidOption(f"{name} must be a number, such as 20 or 1.5, not {text[:40]!r}.") from None


def _json(text: str) -> object:
    try:
        return json.decode(text or "null")
    except (DecodeError, RecursionError) as error:
        raise InvalidOption(f'The value must be JSON, such as true, "yes" or {{"ok": 1}}. {error}.') from None


def _back(visit: Visit) -> str:
    """Only ever a page of this dashboard."""
    back = visit.query.get("back", "/")
    return visit.base + (back if re.fullmatch(r"/(\w[\w/-]*)?(\?[!-~]*)?", back, re.ASCII) else "/")


def _login_page(visit: Visit) -> Response:
    return visit.render("login", failed=False) if visit.policy.token else RedirectResponse(_back(visit), 303)


def _login(visit: Visit) -> Response:
    token, response = visit.policy.token, RedirectResponse(_back(visit), 303)
    if token and not token.matches(visit.form().get("token", "")):
        return visit.render("login", 403, failed=True)
    if token:
        is_https = visit.request.scope.get("scheme") == "https"
        session, path = token.new_session(), visit.base or "/"
        response.set_cookie(token.cookie, session, SESSION_SECONDS, path=path, secure=is_https, httponly=True)
    return response


def _logout(visit: Visit) -> Response:
    response = RedirectResponse(f"{visit.base}/login", 303)
    if token := visit.policy.token:
        response.delete_cookie(token.cookie, visit.base or "/")
    return response


OPEN = (_login_page, _login, _logout)
ROUTES: Routes = [
    ("GET", "/login", _login_page),
    ("POST", "/login", _login),
    ("POST", "/logout", _logout),
    *(("POST", path, partial(_submit, action)) for path, action in ACTIONS.items()),
]
