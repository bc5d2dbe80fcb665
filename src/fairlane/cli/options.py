"""Options that several commands share, and how their values are read."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, Any

from typer import Option

from fairlane.cli.names import completer
from fairlane.engine.spelling import Spelling
from fairlane.errors import InvalidOption
from fairlane.model.limits import check_zone
from fairlane.model.options import Priority
from fairlane.model.overview import Page
from fairlane.model.state import STATES

States = Annotated[
    list[str] | None,
    Option("--state", metavar="STATE", help="Repeatable.", autocompletion=lambda: list(map(str, STATES))),
]
Tasks = Annotated[
    list[str] | None, Option("--task", metavar="TASK", help="Repeatable.", autocompletion=completer("task"))
]
Queues = Annotated[
    list[str] | None,
    Option("--queue", metavar="QUEUE", help="Repeatable.", autocompletion=completer("queue")),
]
Groups = Annotated[
    list[str] | None,
    Option("--group", metavar="GROUP", help="Repeatable.", autocompletion=completer("group")),
]
Errors = Annotated[
    list[str] | None, Option("--error", metavar="TYPE", help="The latest error's type. Repeatable.")
]
Limit = Annotated[
    int, Option("--limit", "-n", min=0, max=10**9, metavar="N", help="The most to list; 0 for all.")
]
After = Annotated[str | None, Option(metavar="CURSOR", help="Go on from where an earlier list ended.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Zone = Annotated[
    str | None, Option("--tz", metavar="ZONE", help="For times that name no zone, such as Europe/Berlin.")
]
PriorityOption = Annotated[
    str | None, Option("--priority", metavar="N", help="-100 to 100, or low, normal, high or critical.")
]
Delay = Annotated[str | None, Option(metavar="DURATION", help="Run this long from now: 90, 5m, 1h30m.")]
Patience = Annotated[str | None, Option("--timeout", metavar="DURATION", help="Give up after this long.")]
RunAt = Annotated[str | None, Option(metavar="TIME", help="Run at this time: 2030-01-31T09:00Z.")]


def read[T](option: str, text: str | None, reader: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else reader(text.strip())
    except ValueError as error:
        raise InvalidOption(f"{option}: {str(error).rstrip('.')}.") from None


def changes(readers: dict[str, Callable[[str], Any]], **given: str | None) -> dict[str, Any]:
    """The settings that were given. "default" stands for None, which clears one."""
    if all(text is None for text in given.values()):
        raise InvalidOption(f"There is nothing to set. Give any of: {', '.join(map(flag, given))}.")
    return {
        name: None if is_default(text) else read(flag(name), text, readers[name])
        for name, text in given.items()
        if text is not None
    }


def is_default(text: str) -> bool:
    return text.strip().lower() in ("default", "none")


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def pairs(option: str, texts: Iterable[str]) -> dict[str, str]:
    if bare := [text for text in texts if "=" not in text]:
        raise InvalidOption(f'{option} takes NAME=VALUE, not "{bare[0]}".')
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def priority(text: str) -> int:
    if text.upper() in Priority.__members__:
        return Priority[text.upper()]
    if not text.lstrip("+-").isdecimal():
        raise ValueError(f'"{text}" is neither a whole number nor low, normal, high or critical')
    return int(text)


def instant_in(tz: str | None) -> Callable[[str], datetime]:
    return Spelling(tz=tz and check_zone(tz)).instant


def gather[T](fetch: Callable[..., Page[T]], after: str | None, limit: int) -> Page[T]:
    """As many pages as make `limit` items. With 0, all."""
    items: list[T] = []
    while True:
        page = fetch(after=after, limit=min(1000, limit - len(items)) if limit else 1000)
        items += page.items
        after = page.next
        if not after or 0 < limit <= len(items):
            return Page(items, after)
