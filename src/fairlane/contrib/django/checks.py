"""What `manage.py check` says about the store. It connects to nothing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from fairlane.contrib.django import runtime
from fairlane.contrib.django.settings import InMemory
from fairlane.errors import InvalidOption
from fairlane.store.url import StoreUrl


def check_store(**_: Any) -> list[checks.CheckMessage]:
    try:
        return list(_warnings(runtime.store_url()))
    except InMemory:
        return []
    except (ImproperlyConfigured, InvalidOption) as error:
        return [checks.Warning(str(error), id="fairlane.W001")]


def _warnings(url: StoreUrl) -> Iterator[checks.CheckMessage]:
    for alias in connections if url.is_sqlite else ():
        database = connections.settings[alias]
        is_store = Path(database["NAME"] or "").resolve() == Path(url.location[1:])
        mode = str(database["OPTIONS"].get("transaction_mode")).upper()
        if is_store and mode not in ("IMMEDIATE", "EXCLUSIVE"):
            yield checks.Warning(
                f'Workers write to the SQLite database "{alias}", so a transaction that reads before it '
                'writes can fail with "database is locked".',
                hint=f'Add "transaction_mode": "IMMEDIATE" to DATABASES["{alias}"]["OPTIONS"].',
                id="fairlane.W002",
            )
