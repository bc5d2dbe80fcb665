"""The store as a caller's open transaction sees it."""

from collections.abc import Callable

from fairlane.errors import InvalidOption
from fairlane.store.front import Store


def within(store: Store, connection: object, write: Callable[[Store], None]) -> None:
    raise InvalidOption(f"connection= does not know a {type(connection).__name__}.")


async def awithin(store: Store, connection: object, write: Callable[[Store], None]) -> None:
    within(store, connection, write)
