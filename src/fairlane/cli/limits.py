"""`fairlane limits`."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option, Typer

from fairlane.app import App
from fairlane.cli import options, views
from fairlane.cli.layout import Block, Cell, Fields, Marked, Table
from fairlane.cli.names import UnknownName, completer
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_store
from fairlane.cli.wording import ago, moment, number
from fairlane.engine.spelling import Spelling, duration
from fairlane.errors import InvalidOption
from fairlane.limits import LimitInfo, Usage
from fairlane.model.time import seconds

limits = Typer(help="Show, change and pause quotas and budgets.")

Name = Annotated[str, Argument(autocompletion=completer("limit"))]
Key = Annotated[str | None, Option(help="The group or argument value, for a limit that has a per.")]
Amounts = Annotated[list[str] | None, Option(metavar="UNIT=N", help="For a budget. Repeatable.")]


@limits.command("list")
@on_store
def list_limits(app: App, screen: Screen) -> None:
    """List the quotas and budgets."""
    found = app.limits.list()
    rows = [_about(each) | {"usage": _summary(each)} for each in found]
    screen.show(found, Table(rows, "No task has a quota or a budget.", ("over", "kind"), "usage"))


@limits.command("show")
@on_store
def show(
    app: App,
    screen: Screen,
    name: Name,
    key: Key = None,
    limit: options.Limit = 50,
    after: options.After = None,
) -> None:
    """Show how much of a limit is used, by each key or by one."""
    info = _find(app, name)
    if key is not None or not info.per:
        _show_usage(app, screen, name, key)
        return
    page = options.gather(partial(app.limits.keys, name), after, limit)
    rows = [{"key": each, **row} for each, usage in page.items for row in _usage_rows(usage)]
    screen.show(
        {**vars(info), "keys": dict(page.items), "next": page.next},
        Fields(_about(info) | {"allows": _summary(info)}),
        "",
        Table(rows, "No key is in use.", ("soft", "reserved", "resets")),
    )
    screen.more(page.next)


@limits.command("set")
@on_store
def set_limit(
    app: App,
    screen: Screen,
    name: Name,
    key: Key = None,
    concurrency: Annotated[str | None, Option(metavar="N", help="Jobs at once.")] = None,
    rate: Annotated[str | None, Option(metavar="N", help="Starts, or cost, in each window.")] = None,
    window: Annotated[str | None, Option(metavar="DURATION", help="Such as 60 or 5m.")] = None,
    hard: Amounts = None,
    soft: Amounts = None,
) -> None:
    """Change a limit now. The value "default" goes back to the code's."""
    budget = {what: _amounts(f"--{what}", texts) for what, texts in (("hard", hard), ("soft", soft)) if texts}
    quota = {"concurrency": concurrency, "rate": rate, "window": window}
    readers: dict[str, Any] = {
        "concurrency": Spelling().amount,
        "rate": Spelling().amount,
        "window": duration,
    }
    if not budget and all(text is None for text in quota.values()):
        settable = ", ".join(map(options.flag, _find(app, name).settable)) or "nothing"
        raise InvalidOption(f'There is nothing to set. Limit "{name}" takes: {settable}.')
    settings = options.changes(readers, **quota) if any(text is not None for text in quota.values()) else {}
    settings.update(budget)
    app.limits.set(name, key, **settings)
    _show_usage(app, screen, name, key)


@limits.command("pause")
@on_store
def pause(
    app: App,
    screen: Screen,
    name: Name,
    key: Key = None,
    length: Annotated[str | None, Option("--for", metavar="DURATION", help="Such as 90 or 5m.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Such as 2030-01-31T09:00Z.")] = None,
    tz: options.Zone = None,
) -> None:
    """Admit nothing under a limit, for a while or until it is resumed."""
    if length is not None and until is not None:
        raise InvalidOption("Give --for or --until, not both.")
    now, end = datetime.now(UTC), options.read("--until", until, options.instant_in(tz))
    if (wait := options.read("--for", length, duration)) is not None:
        seconds("--for", wait, positive=True)
        end = now + wait
    if end and end <= now:
        raise InvalidOption(f"--until is in the past: {moment(end)}.")
    app.limits.pause(name, key, until=end)
    said = f"Paused {_subject(name, key)} until {moment(end) or 'it is resumed'}."
    screen.show({"name": name, "key": key, "paused": True, "until": end}, said)


@limits.command("resume")
@on_store
def resume(app: App, screen: Screen, name: Name, key: Key = None) -> None:
    """Undo the pause that had the same key."""
    app.limits.resume(name, key)
    _show_usage(app, screen, name, key)


@limits.command("reset")
@on_store
def reset(app: App, screen: Screen, name: Name, key: Key = None) -> None:
    """Forget what has been used in this period or window."""
    if key is None and (per := _find(app, name).per):
        raise InvalidOption(f'Limit "{name}" is counted for each {per}. Give --key.')
    app.limits.reset(name, key)
    _show_usage(app, screen, name, key)


def _show_usage(app: App, screen: Screen, name: str, key: str | None) -> None:
    info = _find(app, name)
    usage = info.usage if key is None else app.limits.usage(name, key)
    blocks: list[Block] = [Fields(_about(info) | {"key": key, "status": views.switch(usage.paused)})]
    if info.per and key is None:
        blocks += [f"It allows {_summary(info)}."]
    else:
        blocks += ["", Table(_usage_rows(usage), spare=("status", "soft", "reserved"))]
    screen.show({**vars(info), "key": key, "usage": usage}, *blocks)


def _find(app: App, name: str) -> LimitInfo:
    found = {each.name: each for each in app.limits.list()}
    if name not in found:
        raise UnknownName("limit", name, found)
    return found[name]


def _subject(name: str, key: str | None) -> str:
    return f'the limit "{name}"' + ("" if key is None else f' for "{key}"')


def _amounts(option: str, texts: list[str]) -> dict[str, Any] | None:
    if len(texts) == 1 and options.is_default(texts[0]):
        return None
    given = options.pairs(option, texts)
    return {unit: options.read(option, text, Spelling().amount) for unit, text in given.items()}


def _about(info: LimitInfo) -> dict[str, Cell]:
    return {
        "limit": info.name,
        "kind": f"ordered {info.kind}" if info.ordered else info.kind,
        "status": views.switch(info.usage.paused),
        "per": info.per,
        "over": f"{number(info.window)}s" if info.window else info.period,
    }


def _summary(info: LimitInfo) -> str:
    usage = info.usage
    caps = {unit: f"{number(most)} {unit}" for unit, most in usage.hard.items()}
    caps = {unit: f"{number(most)} {unit} (soft)" for unit, most in usage.soft.items()} | caps
    if info.per:
        return f"{', '.join(caps.values())} for each {info.per}"
    return ", ".join(f"{number(usage.used[unit])} of {cap}" for unit, cap in caps.items())


def _usage_rows(usage: Usage) -> list[dict[str, Cell]]:
    def status(unit: str) -> Cell:
        is_full = unit in usage.hard and usage.used[unit] + usage.reserved.get(unit, 0) >= usage.hard[unit]
        return Marked("full", "red") if is_full and not usage.paused else views.switch(usage.paused)

    return [
        {
            "unit": unit,
            "used": used,
            "reserved": usage.reserved.get(unit),
            "soft": usage.soft.get(unit),
            "hard": usage.hard.get(unit),
            "status": status(unit),
            "resets": None if unit == "concurrency" else ago(usage.resets_at),
        }
        for unit, used in usage.used.items()
    ]
