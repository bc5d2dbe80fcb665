"""Reads limits' ledgers into books, and writes them back with the versions that were read."""

import random
import time
from collections.abc import Callable, Iterable, Iterator

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.engine.overrides import read_override
from fairlane.model.change import Change, Verdict
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.ledger import Ledger
from fairlane.model.limits import PER_GROUP, Limit
from fairlane.model.salvage import salvage
from fairlane.model.stored import ABSENT, Record
from fairlane.rules.grants import Account
from fairlane.rules.limits import Book, end_holds, kept_until, leases_in
from fairlane.store import Store

_decode_ledger = msgpack.Decoder(Ledger).decode
_jitter = random.SystemRandom()


def account_of(limit: Limit, key: str | None) -> Account:
    return Account(keys.ledger(limit.name, key), limit, key)


def accounts_of(lane: Lane, limits: Iterable[Limit], group_concurrency: int | None) -> tuple[Account, ...]:
    """The accounts that a lane's jobs draw on. One whose key the lane still lacks is left out."""
    if group_concurrency:
        limits = [*limits, Limit("", per=PER_GROUP, concurrency=group_concurrency)]
    by_argument = dict(lane.keys)
    return tuple(
        account_of(limit, lane.group if limit.per == PER_GROUP else by_argument.get(limit.argument or ""))
        for limit in limits
        if not limit.argument or limit.argument in by_argument
    )


class Books(dict[str, Book]):
    """By the key of the ledger's record, with overrides applied and ended leases' holds settled."""

    def __init__(self, store: Store, accounts: Iterable[Account], own_lease: str = "") -> None:
        wanted = {account.ledger: account for account in accounts}
        overrides = {ledger: _override_keys(account) for ledger, account in wanted.items()}
        records = store.read({*wanted, *(key for each in overrides.values() for key in each)})
        ledgers = {key: _ledger(records[key]) if key in records else Ledger() for key in wanted}
        self._versions = {key: records[key].version if key in records else ABSENT for key in wanted}
        self.now = store.now()
        settled = _end_orphaned_holds(store, ledgers, own_lease, self.now)
        for key, account in wanted.items():
            limit = account.limit
            for override in filter(None, map(records.get, overrides[key])):
                limit = limit.under(read_override(override))
            self[key] = Book(limit, account.key, ledgers[key], self.now)
            self[key].changed = self[key].freed = key in settled

    def change(self) -> Change:
        """Writes the books that have changed."""
        change = Change()
        for key, book in self.items():
            if book.limit.soft and book.newly_past_soft() and (handler := book.limit.on_soft_limit):
                group = book.key if book.limit.per == PER_GROUP and book.key else DEFAULT
                change.add.append(handler.job(group, self.now, book.limit.name, book.key))
            if book.changed:
                change.include(_write(key, self._versions[key], book.ledger, self.now))
                change.news += [key] if book.freed else []
        return change


def revise_books(
    store: Store,
    accounts: Iterable[Account],
    edit: Callable[[Books], None],
    commit: Callable[[Change], Verdict] | None = None,
    own_lease: str = "",
) -> Change:
    """Read, edit and commit until no other writer gets in between. Returns what was applied."""
    accounts, pause = list(accounts), 0.0
    while True:
        books = Books(store, accounts, own_lease)
        edit(books)
        if (commit or store.apply)(change := books.change()) is Verdict.APPLIED:
            return change
        time.sleep(_jitter.uniform(0, pause))
        pause = min(0.01, 2 * pause + 0.0005)


def drop_idle(store: Store) -> Iterator[None]:
    """Delete the ledgers that no longer hold anything, yielding after each page."""
    while records := store.due_records(keys.LEDGER, now := store.now()):
        ledgers = {each.key: salvage(_decode_ledger, each, "it is dropped") or Ledger() for each in records}
        _end_orphaned_holds(store, ledgers, "", now)
        store.commit([_write(record.key, record.version, ledgers[record.key], now) for record in records])
        yield


def _ledger(record: Record) -> Ledger:
    consequence = "a quota counts afresh, and a budget admits nothing until it is reset"
    return salvage(_decode_ledger, record, consequence) or Ledger(corrupt=True)


def _override_keys(account: Account) -> list[str]:
    """The general one first."""
    name = account.limit.name
    return [keys.override(name, key) for key in dict.fromkeys((None, account.key))] if name else []


def _end_orphaned_holds(store: Store, ledgers: dict[str, Ledger], own_lease: str, now: int) -> set[str]:
    holders = {lease for ledger in ledgers.values() for lease in leases_in(ledger) if lease != own_lease}
    ended = holders - store.read(holders).keys()
    settled = {key for key, ledger in ledgers.items() if not ended.isdisjoint(leases_in(ledger))}
    for key in settled:
        end_holds(ledgers[key], ended, now)
    return settled


def _write(key: str, version: int, ledger: Ledger, now: int) -> Change:
    due = kept_until(ledger, now)
    if due is not None and due <= now:
        return Change(expect={key: version}, delete=[key])
    return Change(expect={key: version}, put=[Record.new(key, msgpack.encode(ledger), due)])
