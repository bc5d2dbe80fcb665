"""The names that a store knows: for completing them in a shell, and for catching those that are mistyped."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing

from typer import Context

from fairlane.app import App
from fairlane.cli.target import open_app
from fairlane.errors import FairlaneError, suggestion

_MOST = 1000
_NEEDS_NO_QUOTES = re.compile(r"[\w.:@/+=-]+")
_KNOWN: dict[str, Callable[[App], Iterable[str]]] = {
    "queue": lambda app: (each.name for each in app.queues.list()),
    "task": lambda app: (each.name for each in app.tasks.list()),
    "group": lambda app: (each.name for each in app.groups.page(limit=_MOST).items),
    "limit": lambda app: (each.name for each in app.limits.list()),
    "schedule": lambda app: (each.name for each in app.schedules.list(limit=_MOST)),
}


class UnknownName(FairlaneError):
    def __init__(self, kind: str, name: str, known: Iterable[str], advice: str = "") -> None:
        known = list(known)
        self.is_near_miss = bool(hint := suggestion(name, known))
        super().__init__(f'Unknown {kind} "{name}".{hint}{advice}')


def unknown(app: App, kind: str, name: str) -> UnknownName | None:
    if kind == "group":  # there can be too many to list
        [group] = app.groups.load([name])
        settings = group.paused, group.weight != 1, group.concurrency, group.max_backlog
        if any(group.counts.values()) or any(settings) or group.share:
            return None
    known = list(_KNOWN[kind](app))
    return None if name in known else UnknownName(kind, name, known)


def completer(kind: str) -> Callable[[Context, str], list[str]]:
    def complete(ctx: Context, incomplete: str) -> list[str]:
        try:
            with closing(open_app(*map(ctx.params.get, ("app", "url", "namespace")))) as app:
                names = list(_KNOWN[kind](app))
        except FairlaneError:
            return []
        # The shell puts a completion on the command line as it is.
        return [name for name in names if name.startswith(incomplete) and _NEEDS_NO_QUOTES.fullmatch(name)]

    return complete
