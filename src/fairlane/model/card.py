"""What a worker publishes about a task, so that a process without its code can show and enqueue its jobs."""

from msgspec import Struct


class Parameter(Struct, frozen=True):
    name: str
    kind: int
    """As in `inspect.Parameter`."""
    required: bool
    hint: str
    """As it is written."""
    type: str
    """A scalar's name; `text` for others that are written so; `json` for what has parts; or `any`."""
    nullable: bool
    secret: bool


class Card(Struct, frozen=True):
    name: str
    queue: str
    priority: int
    requires: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    secret_result: bool
    summary: str
    """The first line of its docstring."""
