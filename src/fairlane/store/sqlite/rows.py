"""Runs a statement for many rows at once.

`executemany` takes the GIL back after each row, so a worker's other threads would hold up its writes.
"""

import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

_ROWS_AT_ONCE = (250, 16, 1)
"""Few sizes, as each is a statement to compile."""
_WORTH_COPYING = 1024


def execute_rows(
    connection: sqlite3.Connection, statement: str, names: str, rows: Sequence[tuple[Any, ...]]
) -> int:
    """`(ROWS)` in the statement stands for a table with the named columns. Returns the rows changed."""
    if len(rows) < _ROWS_AT_ONCE[-2] or rows[0] == rows[-1]:  # the long way needs a column that varies
        return connection.executemany(_expanded(statement, names, "", 1), rows).rowcount
    columns = dict(zip(names.split(), zip(*rows, strict=True), strict=True))
    # Binding is half of the cost, so a column that has one value throughout is bound once.
    shared = {name: each[0] for name, each in columns.items() if each.count(each[0]) == len(rows)}
    own = {name: _bindable(each) for name, each in columns.items() if name not in shared}
    values = list(chain.from_iterable(zip(*own.values(), strict=True)))
    changed = done = 0
    for size in _ROWS_AT_ONCE:
        if starts := range(done, len(rows) - size + 1, size):
            sets = [(*shared.values(), *values[at * len(own) : (at + size) * len(own)]) for at in starts]
            expanded = _expanded(statement, " ".join(shared), " ".join(own), size)
            changed += connection.executemany(expanded, sets).rowcount
            done += size * len(starts)
    return changed


def _bindable(column: Sequence[Any]) -> Sequence[Any]:
    # sqlite3 binds a bytearray at once, and bytes only after a slow search for an adapter.
    is_short_bytes = set(map(type, column)) == {bytes} and len(column[0]) < _WORTH_COPYING
    return list(map(bytearray, column)) if is_short_bytes else column


@lru_cache(maxsize=256)
def _expanded(statement: str, shared: str, own: str, rows: int) -> str:
    columns = [f"? AS {name}" for name in shared.split()]
    columns += [f"column{number} AS {name}" for number, name in enumerate(own.split(), 1)]
    values = ",".join([f"({','.join('?' * len(own.split()))})"] * rows)
    source = f" FROM (VALUES {values})" if own else ""
    return statement.replace("(ROWS)", f"(SELECT {', '.join(columns)}{source})")
