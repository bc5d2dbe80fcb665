"""The store as a caller's open transaction sees it. A database library is imported only if the caller has."""

from collections.abc import Callable
from functools import partial

from fairlane.store.front import Store
from fairlane.store.joined.drivers import adapt, adapt_async
from fairlane.store.joined.joiner import Joiner
from fairlane.store.joined.transaction import Foreign
lazy from fairlane.store.joined.relay import relay


def within(store: Store, connection: object, write: Callable[[Store], None]) -> None:
    """Call `write` with a store that writes through `connection`, and never commits it."""
    _joiner(store).run(adapt(connection), write)


async def awithin(store: Store, connection: object, write: Callable[[Store], None]) -> None:
    joiner = _joiner(store)
    await relay(await adapt_async(connection), joiner.threads, partial(joiner.run, write=write))


def shares_database(store: Store, connection: object) -> bool:
    """Whether a sync connection is to the store's database, so that `within` would take it."""
    try:
        _joiner(store).check(adapt(connection))
    except Foreign:
        return False
    return True


def _joiner(store: Store) -> Joiner:
    joiner = store.joiner
    if not isinstance(joiner, Joiner):
        store.joiner = joiner = Joiner(store)
    return joiner
