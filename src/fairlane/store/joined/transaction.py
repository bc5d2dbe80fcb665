"""A caller's transaction, whatever its driver."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairlane.errors import InvalidOption

POSTGRESQL, SQLITE = "postgresql", "sqlite"

Parameters = tuple[object, ...] | list[tuple[object, ...]]
"""A list runs the statement once for each of its rows. Only SQLite is given one."""


class Reply(NamedTuple):
    rows: Sequence[Sequence[Any]]
    rowcount: int = -1


@dataclass(frozen=True)
class Driven[R]:
    dialect: str
    execute: Callable[[str, Parameters], R]
    session: object
    """The driver's own connection, which stays with one database for life. Nothing is run on it."""
    numbers_parameters: bool = False
    """Whether PostgreSQL's parameters are written `$1`, and not `%s`."""


Transaction = Driven[Reply]
AsyncTransaction = Driven[Awaitable[Reply]]


class Foreign(InvalidOption):
    """The connection is not to the store's database."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason} A job can join a transaction only in the database that keeps the jobs. Point both "
            "at one database, or enqueue without connection= after the commit."
        )


def aborted() -> InvalidOption:
    return InvalidOption(
        "The connection's transaction was aborted by an earlier error, so no job can join it. Roll it back."
    )
