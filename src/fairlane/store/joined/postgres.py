"""Calls the store's functions on a caller's connection to PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast
from weakref import WeakSet

from fairlane.model.change import Change, Verdict
from fairlane.model.lane import LaneFilter
from fairlane.model.stored import Record, StoredJob
from fairlane.store.contract import Backend
from fairlane.store.front import Store
from fairlane.store.joined.transaction import Foreign, Transaction, aborted
from fairlane.store.joined.view import View
from fairlane.store.postgres import changes
from fairlane.store.postgres.backend import PostgresBackend

# Any role may ask this, and no setting changes how it is written.
_IDENTITY = "SELECT current_database()::text, extract(epoch FROM pg_postmaster_start_time())::text"
_IN_FAILED_TRANSACTION = "25P02"


class PostgresHost:
    has_listeners = True

    def __init__(self, store: Store) -> None:
        self._store = store
        self._backend = cast(PostgresBackend, store.backend)
        self._identity: tuple[str, ...] = ()
        self._checked: WeakSet[object] = WeakSet()

    def check(self, transaction: Transaction) -> None:
        if transaction.session in self._checked:
            return
        theirs = tuple(_run(transaction, _IDENTITY)[0])
        if theirs != self._identity:  # ours is asked again, as the server may have restarted
            self._identity = self._store._call("name the database", self._identify)
        if theirs != self._identity:
            where = "" if theirs[1] == self._identity[1] else " on another server"
            raise Foreign(
                f'The connection is to the database "{theirs[0]}"{where}, and the store is {self._store.url}.'
            )
        self._checked.add(transaction.session)

    @contextmanager
    def view(self, transaction: Transaction) -> Iterator[View]:
        yield _PostgresView(self._store, _Functions(transaction, self._backend.schema))

    def _identify(self) -> tuple[str, ...]:
        return tuple(self._backend.server.call(_IDENTITY.encode(), [])[0])


class _PostgresView(View):
    def __init__(self, store: Store, functions: _Functions) -> None:
        super().__init__(store, cast(Backend, functions))
        self._store = store

    def counts(self, lanes: LaneFilter) -> dict[int, int]:
        # Counting may fold the deltas, which takes locks that the caller would then keep.
        return self._store.counts(lanes)


class _Literal(NamedTuple):
    text: str
    type: str


class _Literals:
    """Every driver passes text on untouched, whatever adapters it has been given."""

    def text(self, value: str) -> _Literal:
        return _Literal(value, "text")

    def texts(self, values: Sequence[str]) -> _Literal:
        quoted = {each: '"' + each.replace("\\", "\\\\").replace('"', '\\"') + '"' for each in set(values)}
        return _array([quoted[each] for each in values], "text")

    def byteas(self, values: Sequence[bytes]) -> _Literal:
        return _array([rf"\\x{each.hex()}" for each in values], "bytea")

    def integers(self, values: Sequence[int]) -> _Literal:
        return _array([f"{each:d}" for each in values], "integer")

    def bigints(self, values: Sequence[int]) -> _Literal:
        return _array([f"{each:d}" for each in values], "bigint")


def _array(elements: list[str], type: str) -> _Literal:
    return _Literal("{" + ",".join(elements) + "}", f"{type}[]")


_to = _Literals()


class _Functions:
    """The part of a backend that an enqueue uses."""

    def __init__(self, transaction: Transaction, schema: str) -> None:
        self._transaction, self._schema = transaction, schema

    def apply(self, change: Change) -> Verdict:
        if change.only_adds():
            self._call("add_jobs", changes.add_jobs_arguments(change, _to), "1")
            return Verdict.APPLIED
        if change.expect:
            self._refuse_stale_snapshot(list(change.expect))
        return Verdict(self._call("apply", changes.apply_arguments(change, _to))[0][0])

    def read(self, keys: Sequence[str]) -> list[Record]:
        return [Record(*row) for row in self._call("read", [_to.texts(keys)])]

    def get(self, ids: Sequence[bytes], *, payload: bool, result: bool) -> list[StoredJob]:
        wanted = [_Literal(f"{each:d}", "integer") for each in (payload, result)]
        return [StoredJob(*row) for row in self._call("get", [_to.byteas(ids), *wanted])]

    def _refuse_stale_snapshot(self, keys: list[str]) -> None:
        """Have the server raise its serialization failure if the snapshot shows a record that has gone."""
        _run(
            self._transaction,
            f'SELECT 1 FROM "{self._schema}".records WHERE key = ANY ({self._place(1)}::text[]) '
            "AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') "
            "ORDER BY key FOR UPDATE",
            _to.texts(keys).text,
        )

    def _call(self, function: str, arguments: Sequence[_Literal], columns: str = "*") -> list[list[Any]]:
        places, parameters = [], []
        for text, type in arguments:
            if text == "{}":  # most are, and a parameter costs more
                places.append("'{}'")
            else:
                parameters.append(text)
                places.append(f"{self._place(len(parameters))}::{type}")
        statement = f'SELECT {columns} FROM "{self._schema}".{function}({",".join(places)})'
        return _run(self._transaction, statement, *parameters)

    def _place(self, number: int) -> str:
        return f"${number}::text" if self._transaction.numbers_parameters else "%s::text"


def _run(transaction: Transaction, statement: str, *parameters: str) -> list[list[Any]]:
    try:
        rows = transaction.execute(statement, parameters).rows
    except Exception as error:
        if _sqlstate(error) == _IN_FAILED_TRANSACTION:
            raise aborted() from error
        raise
    return [[bytes(value) if isinstance(value, memoryview) else value for value in row] for row in rows]


def _sqlstate(error: BaseException | None) -> object:
    """SQLAlchemy and Django raise their own errors from the driver's."""
    if error is None:
        return None
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or _sqlstate(error.__cause__)
