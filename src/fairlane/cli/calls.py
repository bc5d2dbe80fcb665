"""A call as it is typed on the command line: its task, arguments and options."""

from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fairlane.app import App
from fairlane.cli import options
from fairlane.cli.names import completer
from fairlane.cli.screen import note
from fairlane.engine.intake import Intake
from fairlane.engine.spelling import Spelling, duration, from_json
from fairlane.errors import FairlaneError, InvalidArguments, InvalidOption, UnknownTask, suggestion
from fairlane.model.call import Call
from fairlane.model.options import Retry

TaskName = Annotated[str, Argument(help="The task's name.", autocompletion=completer("task"))]
Words = Annotated[
    list[str] | None,
    Argument(metavar="ARGUMENT", help="VALUE, NAME=VALUE or NAME:=JSON, read by the task's types."),
]
JsonArgs = Annotated[str | None, Option("--args", metavar="JSON", help="Positional arguments, as an array.")]
JsonKwargs = Annotated[str | None, Option("--kwargs", metavar="JSON", help="Named arguments, as an object.")]
Group = Annotated[str | None, Option(help="The tenant.", autocompletion=completer("group"))]
Queue = Annotated[str | None, Option(help="Default: the task's.", autocompletion=completer("queue"))]
Expires = Annotated[str | None, Option(metavar="DURATION|TIME", help="Cancel it if it has not started.")]
Timeout = Annotated[str | None, Option(metavar="DURATION", help="Stop an attempt that takes longer.")]
Attempts = Annotated[str | None, Option(metavar="N", help="The most attempts, with the default backoff.")]
Requires = Annotated[list[str] | None, Option(metavar="CAPABILITY", help="Repeatable.")]
Metadata = Annotated[list[str] | None, Option(metavar="NAME=TEXT", help="Repeatable.")]
Cost = Annotated[list[str] | None, Option(metavar="UNIT=N", help="Repeatable.")]
IdempotencyKey = Annotated[str | None, Option(metavar="KEY", help="A repeat with this key does nothing.")]
Untyped = Annotated[
    Literal["text", "json"] | None,
    Option(case_sensitive=False, help="How to read 12 or true where no hint gives the type."),
]
Force = Annotated[bool, Option("--force", help="Even if the task's name looks mistyped.")]


def option_readers(spelling: Spelling) -> dict[str, Callable[[str], Any]]:
    """By the name of a job's option, what reads its text."""

    def expiry(text: str) -> Any:
        try:
            return duration(text)
        except ValueError:
            return spelling.instant(text)

    return {
        **dict.fromkeys(("group", "queue", "idempotency_key"), str),
        **dict.fromkeys(("delay", "timeout", "key_ttl"), duration),
        "on_duplicate": lambda text: text.replace("-", "_"),
        "priority": options.priority,
        "run_at": spelling.instant,
        "expires": expiry,
    }


def using(
    spelling: Spelling,
    requires: list[str] | None,
    metadata: list[str] | None,
    cost: list[str] | None,
    *,
    attempts: str | None,
    **texts: str | None,
) -> dict[str, Any]:
    readers = option_readers(spelling)
    given = {name: options.read(options.flag(name), text, readers[name]) for name, text in texts.items()}
    given["retry"] = options.read("--attempts", attempts, lambda text: Retry(spelling.whole(text)))
    given["requires"] = requires or None
    given["metadata"] = options.pairs("--metadata", metadata or ()) or None
    amounts = options.pairs("--cost", cost or ()).items()
    given["cost"] = {unit: options.read("--cost", text, spelling.amount) for unit, text in amounts} or None
    return {name: value for name, value in given.items() if value is not None}


def intake(app: App, task: str, force: bool) -> Intake:
    try:
        found = app.tasks.intake(task, allow_unknown=force)
    except UnknownTask as error:
        raise FairlaneError(f"{error} If the name is right, add --force.") from None
    if not found.card:
        note(f'No worker has had the task "{task}", so its arguments and queue are not known. See --app.')
    return found


def of_words(
    task: Intake,
    spelling: Spelling,
    words: list[str] | None,
    json_args: str | None,
    json_kwargs: str | None,
    settings: dict[str, Any],
) -> Call[Any]:
    args = [] if json_args is None else options.read("--args", json_args, from_json)
    kwargs = {} if json_kwargs is None else options.read("--kwargs", json_kwargs, from_json)
    if not isinstance(args, list):
        raise InvalidOption('--args takes a JSON array, such as [1, "two"].')
    if not isinstance(kwargs, dict):
        raise InvalidOption('--kwargs takes a JSON object, such as {"to": "ann"}.')
    for word in words or ():
        name, equals, text = word.partition("=")
        name, is_json = name.removesuffix(":").replace("-", "_"), name.endswith(":")
        slot: int | str = name if equals and name.isidentifier() else len(args)
        parameter = task.parameter(slot)
        if isinstance(slot, str):
            _check_keyword(task, slot, kwargs)
        try:
            if isinstance(slot, int):
                args.append(spelling.read(word, parameter))
            else:
                kwargs[slot] = from_json(text) if is_json else spelling.read(text, parameter)
        except ValueError as error:
            label = slot if isinstance(slot, str) else parameter.name if parameter else slot + 1
            raise InvalidArguments(f'Argument "{label}": {error}.') from None
    return task.call(args, kwargs, settings)


def _check_keyword(task: Intake, name: str, given: dict[str, Any]) -> None:
    if name in given:
        raise InvalidArguments(f'Argument "{name}" is given twice.')
    if task.card and not task.parameter(name):
        known = [each.name for each in task.card.parameters if each.kind != Parameter.VAR_POSITIONAL]
        raise InvalidArguments(
            f'{task.card.name} has no parameter "{name}".{suggestion(name, known)} '
            f'It takes: {", ".join(known) or "nothing"}. For a value that holds "=", write NAME=VALUE.'
        )
