"""Reads the `FAIRLANE` setting, and makes a store's URL of one of Django's databases."""

import re
from collections.abc import Mapping
from os import PathLike
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from fairlane.errors import suggestion
from fairlane.store.url import DEFAULT_TIMEOUT, StoreUrl

_KEYS = ("URL", "DATABASE", "NAMESPACE", "INCLUDE", "RETENTION", "MAX_PAYLOAD")
# Django's and psycopg's own options, which libpq does not know.
_NOT_LIBPQ = ("pool", "isolation_level", "assume_role", "server_side_binding", "prepare_threshold")


class InMemory(ImproperlyConfigured):
    """As a SQLite database is under Django's test runner."""


def read() -> dict[str, Any]:
    """By the names of `App`'s arguments, and `database`."""
    given = getattr(settings, "FAIRLANE", {})
    if not isinstance(given, Mapping):
        raise ImproperlyConfigured(
            f'FAIRLANE must be a dict, such as {{"URL": ...}}, not a {type(given).__name__}.'
        )
    for key in given:
        if key not in _KEYS:
            advice = suggestion(str(key).upper(), _KEYS) or f" Use {', '.join(_KEYS)}."
            raise ImproperlyConfigured(f'FAIRLANE has an unknown key "{key}".{advice}')
    options = {key.lower(): value for key, value in given.items()}
    if isinstance(options.get("url"), str) and not options["url"].strip():
        del options["url"]  # as an unset environment variable gives
    if (alias := options.get("database")) is not None:
        if options.get("url") is not None:
            raise ImproperlyConfigured("Give FAIRLANE a URL or a DATABASE, not both.")
        if not isinstance(alias, str) or alias not in settings.DATABASES:
            raise ImproperlyConfigured(
                f'FAIRLANE["DATABASE"] must be one of {", ".join(settings.DATABASES)}, not {alias!r}.'
            )
    return options


def url_of(alias: str) -> StoreUrl:
    connection: Any = connections[alias]
    database = connection.settings_dict
    if connection.vendor == "postgresql":
        return postgres_url(database)
    if connection.vendor != "sqlite":
        raise ImproperlyConfigured(
            f'Fairlane cannot keep jobs in the {connection.display_name} database "{alias}". '
            'Set FAIRLANE["URL"] to a PostgreSQL, Redis or SQLite store.'
        )
    if connection.is_in_memory_db():
        raise InMemory(
            f'Fairlane cannot keep jobs in the database "{alias}", which is in memory. In a test, use '
            'fairlane.testing.harness(app). Otherwise set FAIRLANE["URL"].'
        )
    return StoreUrl.parse(f"sqlite:///{database['NAME']}")


def postgres_url(database: Mapping[str, Any]) -> StoreUrl:
    options = {
        name: str(value)
        for name, value in database["OPTIONS"].items()
        if name not in _NOT_LIBPQ and isinstance(value, str | int | PathLike)
    }
    user, password, host, port, name = (
        str(database[key] or "") for key in ("USER", "PASSWORD", "HOST", "PORT", "NAME")
    )
    if role := database["OPTIONS"].get("assume_role"):
        escaped = re.sub(r"[\\ ]", r"\\\g<0>", role)
        options["options"] = f"{options.get('options', '')} -c role={escaped}".strip()
    # Django lets these hold a socket's folder, an IPv6 address or several hosts, as libpq's keywords do.
    if re.fullmatch(r"[\w.-]+", host) and "," not in port:
        address = f"{host}:{port}" if port else host
    else:
        address = ""
        options |= {key: value for key, value in (("host", host), ("port", port)) if value}
    login = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
    location = f"{login}{'@' if login else ''}{address}/{quote(name, safe='')}"
    return StoreUrl("postgresql", location, options, DEFAULT_TIMEOUT)
