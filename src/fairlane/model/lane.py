"""Lanes: the jobs that are interchangeable to the scheduler, and the keys that stores sort them by.

A key reads `/q=mail/p=050/g=acme/t=shop.send/r=gpu/k=account_id,17/`. Stores treat it as text, and
keep counts by its third part, and by its first and fourth. Each part is tagged and escaped, so no name
can pose as another part, and a subtree is a prefix. The priority is stored as its distance below the
highest, so that urgent lanes sort first.
"""

from collections.abc import Iterable
from urllib.parse import unquote

from msgspec import Struct

from fairlane.errors import InvalidOption

HIGHEST_PRIORITY = 100
DEFAULT = "default"
# PostgreSQL cannot index a key much over 2,700 bytes, so the parts' limits add up to less.
MAX_GROUP_BYTES = 1024
MAX_NAME_BYTES = 320

Keys = tuple[tuple[str, str], ...]
"""The labels and values that decide which keys of its limits a lane falls under."""

_ESCAPES = {code: f"%{code:02X}" for code in (*range(0x20), 0x7F, *b"%/,")}


def escape(text: str) -> str:
    """`text` as one part of a lane's or a record's key."""
    return text.translate(_ESCAPES)


def unescape(part: str) -> str:
    return unquote(part) if "%" in part else part


def check_text(option: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidOption(f"{option} must be text, not {value!r}.")
    try:
        # Also turns a subclass, such as an enum's member, into plain text.
        return value.encode().decode()
    except UnicodeEncodeError:
        raise InvalidOption(f"{option} holds a lone surrogate, which is not text: {value!r}.") from None


def check_name(option: str, value: object) -> str:
    """The name of a queue, group, task or capability, checked."""
    name = check_text(option, value)
    limit = MAX_GROUP_BYTES if option == "group" else MAX_NAME_BYTES
    if not name:
        raise InvalidOption(f"{option} must not be empty.")
    if len(name) * 4 > limit and (size := len(escape(name).encode())) > limit:
        raise InvalidOption(f"{option} may take {limit:,} bytes, and {name[:40]!r}... takes {size:,}.")
    return name


def check_requires(values: object) -> tuple[str, ...]:
    names = tuple(sorted(check_names("requires", values)))
    if names:
        check_name("requires", " ".join(names))
    return names


def check_names(option: str, values: object) -> frozenset[str]:
    """One name or several, checked."""
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return frozenset(check_name(option, value) for value in (values if several else [values]))  # type: ignore[attr-defined]


class Lane(Struct, frozen=True, gc=False, cache_hash=True):
    queue: str
    priority: int
    group: str
    task: str
    requires: tuple[str, ...] = ()
    keys: Keys = ()

    @property
    def key(self) -> str:
        key = f"{self.group_prefix}t={escape(self.task)}/"
        if self.requires:
            key += f"r={','.join(map(escape, self.requires))}/"
        for label, value in self.keys:
            key += f"k={escape(label)},{escape(value)}/"
        return key

    @property
    def queue_prefix(self) -> str:
        return f"/q={escape(self.queue)}/"

    @property
    def priority_prefix(self) -> str:
        return f"{self.queue_prefix}p={HIGHEST_PRIORITY - self.priority:03}/"

    @property
    def group_prefix(self) -> str:
        return f"{self.priority_prefix}g={escape(self.group)}/"

    @staticmethod
    def parse(key: str) -> Lane:
        _, queue, priority, group, task, *rest, _ = key.split("/")
        requires = tuple(map(unescape, rest.pop(0)[2:].split(","))) if rest and rest[0][0] == "r" else ()
        pairs = (part[2:].split(",") for part in rest)
        keys = tuple((unescape(label), unescape(value)) for label, value in pairs) if rest else ()
        place = HIGHEST_PRIORITY - int(priority[2:])
        return Lane(unescape(queue[2:]), place, unescape(group[2:]), unescape(task[2:]), requires, keys)


def without_keys(key: str) -> str:
    return key[: key.find("/k=") + 1] or key


def group_prefix_of(key: str) -> str:
    return key[: key.index("/t=") + 1]


def past(prefix: str) -> str:
    """A bound that sorts after every key that starts with `prefix`, which ends in a slash."""
    return prefix[:-1] + "0"


class LaneFilter(Struct, frozen=True):
    """Picks lanes by queue, task, group and capability. `None` puts no condition on that part."""

    queues: frozenset[str] | None = None
    tasks: frozenset[str] | None = None
    groups: frozenset[str] | None = None
    capabilities: frozenset[str] | None = None

    def accepts(self, lane: Lane) -> bool:
        return (
            (self.queues is None or lane.queue in self.queues)
            and (self.tasks is None or lane.task in self.tasks)
            and (self.groups is None or lane.group in self.groups)
            and (self.capabilities is None or self.capabilities.issuperset(lane.requires))
        )

    def resume_after(self, key: str) -> str:
        """Where a scan that has reached `key` goes on, leaping over the subtrees that cannot match."""
        lane = Lane.parse(key)
        if self.queues is not None and lane.queue not in self.queues:
            return _next_wanted(key, "/q=", self.queues) or past("/")
        if self.groups is not None and lane.group not in self.groups:
            parent = lane.priority_prefix
            return _next_wanted(key, f"{parent}g=", self.groups) or past(parent)
        return key


def _next_wanted(key: str, lead: str, names: Iterable[str]) -> str | None:
    prefixes = (f"{lead}{escape(name)}/" for name in names)
    return min((prefix for prefix in prefixes if prefix > key), default=None)
