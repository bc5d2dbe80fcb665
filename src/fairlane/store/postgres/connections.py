"""Connections to PostgreSQL, on which every call has a deadline.

Calls go through psycopg's libpq layer. Its cursors would wait for ever on a server that accepts
packets and says nothing. Nothing is set for the session, and behind a pooler nothing is prepared.
"""

import hashlib
import math
import selectors
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import error_from_result

from fairlane.errors import InvalidOption
from fairlane.store.pool import Pool
from fairlane.store.url import StoreUrl

# One system call a wait, and no file descriptor of its own to leak into a forked child.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_PREPARE_AFTER = 5


class _Unattended(psycopg.Connection[Any]):
    def __del__(self, *_: Any) -> None:
        """No warning, as programs need not close their app. libpq's handle closes when it is collected."""


class Connection:
    def __init__(self, settings: dict[str, Any], timeout: float) -> None:
        self._connection = _Unattended.connect(autocommit=True, **settings)
        self._libpq = self._connection.pgconn
        self._libpq.notify_handler = None
        self._rows = Transformer(self._connection)
        self._timeout = timeout
        self._uses: Counter[bytes] = Counter()
        self._prepared: dict[bytes, bytes] = {}

    def call(self, statement: bytes, parameters: Sequence[bytes]) -> list[Any]:
        formats = [1] * len(parameters)
        if name := self._prepared.get(statement) or self._prepare_if_frequent(statement):
            self._libpq.send_query_prepared(name, parameters, formats, 1)
        else:
            self._libpq.send_query_params(statement, parameters, None, formats, 1)
        return self._finish()

    def run_script(self, script: str) -> list[Any]:
        """Run several statements as one transaction. Returns the last one's rows."""
        self._libpq.send_query(script.encode())
        return self._finish()

    @cached_property
    def is_pooled(self) -> bool:
        """A pooler makes up the process id that it gives its clients."""
        return bool(self.run_script("SELECT pg_backend_pid()")[0][0] != self._libpq.backend_pid)

    def next_notification(self, timeout: float) -> pq.PGnotify | None:
        if notification := self._libpq.notifies():
            return notification
        if self._wait(selectors.EVENT_READ, timeout):
            self._libpq.consume_input()
        return self._libpq.notifies()

    def close(self) -> None:
        self._connection.close()

    def _prepare_if_frequent(self, statement: bytes) -> bytes | None:
        self._uses[statement] += 1
        if self._uses[statement] <= _PREPARE_AFTER or self.is_pooled:
            return None
        name = self._prepared[statement] = hashlib.sha256(statement).hexdigest()[:32].encode()
        self._libpq.send_prepare(name, statement)
        self._finish()
        return name

    def _finish(self) -> list[Any]:
        libpq = self._libpq
        while libpq.flush():
            self._await(selectors.EVENT_READ | selectors.EVENT_WRITE)
        results = []
        while True:
            while libpq.is_busy():
                self._await(selectors.EVENT_READ)
            if (result := libpq.get_result()) is None:
                break
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
            results.append(result)
        self._rows.set_pgresult(results[-1])
        return self._rows.load_rows(0, results[-1].ntuples, tuple)

    def _await(self, events: int) -> None:
        if not self._wait(events, self._timeout):
            raise TimeoutError(f"no answer within {self._timeout:g} seconds")
        self._libpq.consume_input()

    def _wait(self, events: int, timeout: float) -> bool:
        selector = _Selector()
        selector.register(self._libpq.socket, events)
        return bool(selector.select(timeout))


class Server:
    def __init__(self, url: StoreUrl) -> None:
        try:
            given = conninfo_to_dict(url.with_scheme("postgresql"))
        except psycopg.ProgrammingError:
            # libpq's message can quote the password.
            known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
            unknown = set(url.options) - known
            cause = (
                f'there is no option "{min(unknown)}"' if unknown else "percent-encode its special characters"
            )
            raise InvalidOption(f"{url} is not a valid PostgreSQL URL: {cause}.") from None
        if "@" in str(given.get("host", "")) + str(given.get("port", "")) or (
            "@" in str(given.get("dbname", "")) and "port" in given and "user" not in given
        ):
            raise InvalidOption(f'The password in {url} holds "@" or "/". Write them as %40 and %2F.')
        defaults = {
            "connect_timeout": math.ceil(url.timeout),
            "application_name": "fairlane",
            "keepalives_idle": 30,
        }
        self._settings = defaults | given | {"client_encoding": "utf8"}
        self._timeout = url.timeout
        self.deaf_until = 0.0
        """Until when LISTEN is taken to hear nothing here, by `time.monotonic()`."""
        self._pool = Pool(self.connect, Connection.close, url.timeout)

    def connect(self) -> Connection:
        """A connection outside the pool."""
        return Connection(self._settings, self._timeout)

    def call(self, statement: bytes, parameters: Sequence[bytes]) -> list[Any]:
        return self._pool.run(lambda connection: connection.call(statement, parameters))

    def close(self) -> None:
        self._pool.close()
