"""Tasks that the engine enqueues by itself, such as `on_failure`."""

from msgspec import Struct, msgpack
from msgspec.structs import replace
from uuid_utils import uuid7

from fairlane.errors import InvalidOption
from fairlane.model.lane import DEFAULT, Lane
from fairlane.model.parameters import unevaluated_signature
from fairlane.model.state import READY
from fairlane.model.stored import StoredJob


class Handler(Struct, frozen=True, array_like=True):
    lane: Lane
    arguments: int
    """How many of the event's values it takes, counted from the last."""

    def job(self, group: str, now: int, *values: str | None) -> StoredJob:
        lane = replace(self.lane, group=group).key
        payload = msgpack.encode(values[len(values) - self.arguments :])
        return StoredJob(READY, now, "", 1, uuid7().bytes, lane, now, now, b"", payload)


def check_handler(option: str, task: object, *values: str, least: int = 0) -> Handler:
    """`values` names what the event passes. The task may take just the last few, down to `least`."""
    routing = getattr(task, "options", None)
    if routing is None or not callable(task):
        raise InvalidOption(f"{option} must be a task, not {task!r}. Decorate it with @app.task.")
    for count in range(len(values), least - 1, -1):
        try:
            unevaluated_signature(task).bind(*values[:count])
        except TypeError:
            continue
        return Handler(Lane(routing.queue, routing.priority, DEFAULT, routing.task, routing.requires), count)
    raise InvalidOption(f"The {option} task {routing.task} must take the arguments ({', '.join(values)}).")
