"""Quotas and budgets at run time: `app.limits`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from msgspec.structs import replace

from fairlane.engine import overrides
from fairlane.engine.ledgers import Books, account_of, revise_books
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, UnknownLimit, suggestion
from fairlane.model.details import NEVER
from fairlane.model.lane import check_name
from fairlane.model.limits import (
    PER_GROUP,
    Amounts,
    Budget,
    Limit,
    Override,
    Quota,
    check_amounts,
    check_rate,
    check_units,
)
from fairlane.model.options import whole_number
from fairlane.model.overview import Page, first_page
from fairlane.model.time import Duration, instant, seconds, to_datetime
from fairlane.rules.grants import Account
from fairlane.rules.limits import Book
from fairlane.rules.task_limits import is_digest, key_text
from fairlane.twin import twin

Named = str | Quota | Budget


class LimitOptions(TypedDict, total=False):
    """What is left out stays as it is. None goes back to what the code declares."""

    concurrency: int | None
    rate: float | None
    window: Duration | None
    hard: Mapping[str, float] | None
    soft: Mapping[str, float] | None


@dataclass(frozen=True)
class Usage:
    """A quota's units are "concurrency", and "starts" or the unit that its rate counts."""

    used: Amounts
    reserved: Amounts
    hard: Amounts
    soft: Amounts
    resets_at: datetime | None
    """When the budget's period ends, or when all that a rate has counted will have left its window."""
    paused: bool


@dataclass(frozen=True)
class LimitInfo:
    name: str
    kind: Literal["quota", "budget"]
    per: str | None
    """The word "group", or the name of an argument."""
    window: float | None
    period: str | None
    ordered: bool
    settable: Sequence[str]
    """The options that `set` takes for it."""
    usage: Usage
    """For a limit that has a `per`, this shows what each key is allowed, and no use."""


class Limits:
    """`key` is the group or the argument's value, for a limit that has a `per`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def set(self, name: Named, key: object = None, **options: Unpack[LimitOptions]) -> None:
        """Change a limit now, for one key or for all. The change outlasts deploys."""
        limit = self._limit(name)
        fields = {option: _check(limit, option, value) for option, value in options.items()}

        def edit(override: Override) -> Override:
            amounts = {
                what: getattr(override, what) | fields[what] for what in ("hard", "soft") if fields.get(what)
            }
            return replace(override, **fields | amounts)

        overrides.update(self._runtime.store, limit.name, _key(limit, key), edit)

    def pause(self, name: Named, key: object = None, *, until: datetime | None = None) -> None:
        """Admit nothing until then, or until `resume`. A pause that lasts longer is left as it is."""
        limit, end = self._limit(name), NEVER if until is None else instant("until", until)
        overrides.update(
            self._runtime.store,
            limit.name,
            _key(limit, key),
            lambda override: replace(override, paused_until=max(override.paused_until, end)),
        )

    def resume(self, name: Named, key: object = None) -> None:
        """Undo the `pause` that had the same key. A key's pause and the whole limit's are separate."""
        limit = self._limit(name)
        overrides.update(
            self._runtime.store, limit.name, _key(limit, key), lambda each: replace(each, paused_until=0)
        )

    def usage(self, name: Named, key: object = None) -> Usage:
        account = self._account(name, key)
        return _usage(Books(self._runtime.store, [account])[account.ledger])

    def reset(self, name: Named, key: object = None) -> None:
        """Forget what has been used in this period or window."""
        account = self._account(name, key)
        revise_books(self._runtime.store, [account], lambda books: books[account.ledger].reset())

    def list(self) -> Sequence[LimitInfo]:
        """Those that are declared here, or that a worker has had."""
        known = overrides.published(self._runtime.store) | self._runtime.registry.limits
        accounts = [account_of(limit, None) for _, limit in sorted(known.items())]
        books = Books(self._runtime.store, accounts)
        return [_info(books[account.ledger]) for account in accounts]

    def keys(self, name: Named, *, after: str | None = None, limit: int = 50) -> Page[tuple[str, Usage]]:
        """The keys of a limit that are in use or have settings, with their usage."""
        found, store = self._limit(name), self._runtime.store
        cursor = check_name("group", after) if after else None
        keys = overrides.keys_after(store, found.name, cursor, whole_number("limit", limit, most=1000) + 1)
        page = first_page(keys, limit, str)
        accounts = {key: account_of(found, key) for key in page.items}
        books = Books(store, accounts.values())
        return Page([(key, _usage(books[account.ledger])) for key, account in accounts.items()], page.next)

    alist = twin(list)
    akeys = twin(keys)
    aset = twin(set)
    apause = twin(pause)
    aresume = twin(resume)
    ausage = twin(usage)
    areset = twin(reset)

    def _limit(self, name: Named) -> Limit:
        if isinstance(name, Quota | Budget):
            return name.limit
        known = self._runtime.registry.limits
        if check_name("A limit's name", name) not in known:
            known = overrides.published(self._runtime.store) | known
        if name not in known:
            raise UnknownLimit(
                f'Unknown limit "{name}": no task here or on a worker has it.{suggestion(name, known)}'
            )
        return known[name]

    def _account(self, name: Named, key: object) -> Account:
        limit = self._limit(name)
        if limit.per and key is None:
            raise InvalidOption(
                f'Limit "{limit.name}" is counted for each {limit.argument or "group"}. Give key=.'
            )
        return account_of(limit, _key(limit, key))


def _key(limit: Limit, key: object) -> str | None:
    if key is None:
        return None
    if not limit.per:
        raise InvalidOption(f'Limit "{limit.name}" has no per=, so it takes no key.')
    if limit.per == PER_GROUP:
        return check_name("group", key)
    # Explanations and `on_soft_limit` name a long value by its digest.
    return str(key) if is_digest(key) else key_text(key, limit.argument or "")


def _settable(limit: Limit) -> list[str]:
    if limit.is_budget:
        return ["hard", "soft"]
    return ([] if limit.ordered else ["concurrency"]) + (["rate", "window"] if limit.rate else [])


def _info(book: Book) -> LimitInfo:
    limit = book.limit
    return LimitInfo(
        limit.name,
        "budget" if limit.is_budget else "quota",
        limit.argument or limit.per,
        limit.window or None,
        limit.period,
        limit.ordered,
        _settable(limit),
        _usage(book),
    )


def _check(limit: Limit, option: str, value: object) -> Any:
    if option not in (settable := _settable(limit)):
        raise InvalidOption(
            f'Limit "{limit.name}" has no {option} to set.{suggestion(option, settable)} '
            f"It has: {', '.join(settable) or 'nothing'}."
        )
    if limit.is_budget:
        amounts = {} if value is None else check_amounts(option, value, positive=True)
        check_units(f'{option} for budget "{limit.name}"', amounts, limit.units)
        return amounts
    if value is None:
        return None
    if option == "window":
        return seconds("window", value, positive=True)
    return check_rate(value, limit.unit) if option == "rate" else whole_number("concurrency", value)


def _usage(book: Book) -> Usage:
    limit, ledger = book.limit, book.ledger
    used, reserved, hard, resets = dict(ledger.used), dict(book.reserved), dict(limit.hard), ledger.period_end
    if limit.concurrency:
        used["concurrency"], hard["concurrency"] = book.running, limit.concurrency
    if limit.rate:
        unit = limit.unit or "starts"
        used[unit], reserved[unit], hard[unit] = (
            round(book.in_window - book.pending, 9),
            book.pending,
            limit.rate,
        )
        resets = max(ledger.starts) + ledger.window if ledger.starts else None
    zero: Amounts = dict.fromkeys(hard | limit.soft, 0)
    resets_at = to_datetime(resets) if resets else None
    return Usage(
        zero | used, zero | reserved, hard, dict(limit.soft), resets_at, limit.paused_until > book.now
    )
