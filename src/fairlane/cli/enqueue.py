"""`fairlane enqueue`: one job from the command line, or many from a file."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from typer import Option

from fairlane.app import App
from fairlane.cli import calls, options
from fairlane.cli.columns import Columns
from fairlane.cli.layout import Whole
from fairlane.cli.records import BadInput, Source
from fairlane.cli.screen import Screen, as_text, complain, note, progress
from fairlane.cli.target import on_any_store
from fairlane.cli.wording import counted
from fairlane.codec.secrets import MASK, shown
from fairlane.engine.intake import Intake
from fairlane.engine.spelling import Spelling, duration
from fairlane.errors import InvalidArguments, InvalidOption, PayloadTooLarge
from fairlane.model.call import Call
from fairlane.model.duplicates import Debounce
from fairlane.model.limits import check_zone
from fairlane.model.time import to_datetime

_MOST_FAULTS = 10


@on_any_store
def enqueue(
    app: App,
    screen: Screen,
    task: calls.TaskName,
    words: calls.Words = None,
    args: calls.JsonArgs = None,
    kwargs: calls.JsonKwargs = None,
    path: Annotated[
        str | None,
        Option(
            "--from", metavar="FILE", help="A job for each row of CSV or JSON Lines; - is standard input."
        ),
    ] = None,
    group: calls.Group = None,
    queue: calls.Queue = None,
    priority: options.PriorityOption = None,
    delay: options.Delay = None,
    run_at: options.RunAt = None,
    expires: calls.Expires = None,
    timeout: calls.Timeout = None,
    attempts: calls.Attempts = None,
    requires: calls.Requires = None,
    metadata: calls.Metadata = None,
    cost: calls.Cost = None,
    idempotency_key: calls.IdempotencyKey = None,
    on_duplicate: Annotated[str | None, Option(metavar="POLICY", help="Such as no-reuse.")] = None,
    key_ttl: Annotated[str | None, Option(metavar="DURATION", help="How long the key lasts.")] = None,
    debounce: Annotated[str | None, Option(metavar="KEY", help="Run once for repeats of this key.")] = None,
    debounce_wait: Annotated[str, Option(metavar="DURATION", help="The quiet that it waits for.")] = "5",
    debounce_max_wait: Annotated[str | None, Option(metavar="DURATION", help="The longest wait.")] = None,
    tz: options.Zone = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(case_sensitive=False, help="How to read 01/02/2030.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(case_sensitive=False, help="How to read 1,234 or 1.234.")
    ] = None,
    untyped: calls.Untyped = None,
    encoding: Annotated[str | None, Option(help="The file's, if it is not UTF-8, -16 or -32.")] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Leave out this column, by name or number. Repeatable."),
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the job, and print its result.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the calls, and enqueue nothing.")] = False,
    force: calls.Force = False,
) -> None:
    """Enqueue a job, or one for each row of a file."""
    spelling = Spelling(tz and check_zone(tz), date_order, decimal, untyped)
    texts = {
        "group": group,
        "queue": queue,
        "priority": priority,
        "delay": delay,
        "run_at": run_at,
        "expires": expires,
    }
    texts |= {
        "timeout": timeout,
        "idempotency_key": idempotency_key,
        "on_duplicate": on_duplicate,
        "key_ttl": key_ttl,
    }
    using = calls.using(spelling, requires, metadata, cost, attempts=attempts, **texts)
    if debounce is not None:
        quiet = options.read("--debounce-wait", debounce_wait, duration) or 0
        using["debounce"] = Debounce(
            debounce, quiet, options.read("--debounce-max-wait", debounce_max_wait, duration)
        )
    if path is not None:
        alone = {
            "Arguments": words,
            "--args": args,
            "--kwargs": kwargs,
            "--wait": wait,
            "--debounce": debounce,
        }
        for name, given in (alone | {"--idempotency-key": idempotency_key}).items():
            if given:
                raise InvalidOption(
                    f"{name} cannot be given with --from, where each row is a job of its own."
                )
    intake = calls.intake(app, task, force)
    if path is not None:
        source = Source(path, encoding)
        made = _calls_of(source, Columns(intake, spelling, using, ignore or []))
        if dry_run:
            _preview(screen, intake, [call for _, call in made])
        else:
            _enqueue_rows(app, screen, source, made)
        return
    call = calls.of_words(intake, spelling, words, args, kwargs, using)
    if dry_run:
        _preview(screen, intake, [call])
        return
    [job] = app.enqueue_many([call])
    if not job.created:
        note("That key is held by this job, so no new one was made.")
    if wait:
        note(f"Waiting for job {job.id}.")
        value = job.result()
        screen.show({"id": job.id, "created": job.created, "result": value}, Whole(as_text(value)))
    else:
        screen.show({"id": job.id, "created": job.created}, job.id)


def _enqueue_rows(app: App, screen: Screen, source: Source, made: list[tuple[int, Call[Any]]]) -> None:
    line = None

    def tracked() -> Iterator[Call[Any]]:
        # A call is encoded as it is taken, so a refusal meanwhile is about its line.
        nonlocal line
        for at, call in made:
            line = at
            yield call
        line = None

    try:
        with progress("Enqueue", None):
            jobs = app.enqueue_many(tracked())
    except (InvalidArguments, InvalidOption, PayloadTooLarge) as error:
        place = f"{source.name}, line {line}: " if line else ""
        raise InvalidArguments(f"{place}{error} Nothing was enqueued.") from None
    created = sum(job.created for job in jobs)
    held = f" The keys of {len(jobs) - created:,} more were held already." if created < len(jobs) else ""
    screen.show(
        {"enqueued": created, "existing": len(jobs) - created, "ids": [job.id for job in jobs]},
        f"Enqueued {counted(created, 'job')}.{held}",
    )


def _calls_of(source: Source, columns: Columns) -> list[tuple[int, Call[Any]]]:
    made, faults = [], list[BadInput]()
    with progress("Read", None) as advance:
        try:
            for record in source.records(columns.knows):
                try:
                    made.append((record.line, columns.call(record)))
                except BadInput as fault:
                    faults.append(fault)
                    if len(faults) == _MOST_FAULTS or fault.is_of_header:
                        break
                advance(1)
        except BadInput as fault:
            faults.append(fault)
    for each in faults[:-1]:
        complain(f"{source.name}, {each}")
    if faults:
        raise InvalidArguments(f"{source.name}, {faults[-1]} Nothing was enqueued.")
    if not made:
        note(f"{source.name} has no rows.")
    return made


def _preview(screen: Screen, intake: Intake, made: list[Call[Any]]) -> None:
    def safe(slot: int | str, value: object) -> object:
        return MASK if (parameter := intake.parameter(slot)) and parameter.secret else value

    rows = []
    for call in made:
        given, args = call.options, [safe(*each) for each in enumerate(call.args)]
        kwargs = {name: safe(name, value) for name, value in sorted(call.kwargs.items())}
        rows.append(
            {"task": given.task, "args": args, "kwargs": kwargs}
            | {"group": given.group or "default", "queue": given.queue, "priority": given.priority}
            | {"delay": given.delay, "run_at": given.run_at and to_datetime(given.run_at)}
        )
    masked = [shown({name: value for name, value in row.items() if value is not None}) for row in rows]
    screen.show(masked, *map(as_text, masked), f"This would enqueue {counted(len(made), 'job')}.")
