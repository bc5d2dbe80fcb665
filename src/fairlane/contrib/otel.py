"""OpenTelemetry: one trace from an enqueue through its job to that job's children.

Spans follow the messaging conventions. The context travels in the job's metadata.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from fairlane.app import App
from fairlane.engine.prepare import parse_lane
from fairlane.errors import MissingExtra, Snooze, Suspended
from fairlane.job_context import JobContext
from fairlane.model.call import JobOptions
from fairlane.model.draft import Draft
from fairlane.model.ids import id_text

try:
    from opentelemetry import context, propagate, trace
except ImportError as error:
    raise MissingExtra.of("Tracing", "otel", error) from error


def instrument(app: App, tracer_provider: trace.TracerProvider | None = None) -> None:
    """Call it where the app is made, so that producers and executors both do."""
    tracer = trace.get_tracer("fairlane", tracer_provider=tracer_provider)

    @contextmanager
    def span(operation: str, queue: str | None, attributes: dict[str, Any]) -> Iterator[None]:
        attributes |= {"messaging.system": "fairlane", "messaging.operation.name": operation}
        attributes |= {
            "messaging.operation.type": operation,
            **({"messaging.destination.name": queue} if queue else {}),
        }
        kind = trace.SpanKind.PRODUCER if operation == "send" else trace.SpanKind.CONSUMER
        name = f"{operation} {queue}" if queue else operation
        with tracer.start_as_current_span(
            name, kind=kind, attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as current:
            try:
                yield
            except Snooze, Suspended:
                raise
            except BaseException as error:  # a timeout reaches a coroutine as a cancellation
                current.record_exception(error)
                current.set_attribute("error.type", type(error).__qualname__)
                current.set_status(trace.StatusCode.ERROR)
                raise

    @contextmanager
    def send(draft: Draft[JobOptions]) -> Iterator[None]:
        lanes = [parse_lane(lane) for lane in set(draft.lanes)]
        queues, attributes = {lane.queue for lane in lanes}, dict[str, Any]()
        if len(draft.ids) == 1:
            attributes = _about(id_text(draft.ids[0]), lanes[0].task, lanes[0].group)
        else:
            attributes["messaging.batch.message_count"] = len(draft.ids)
        with span("send", queues.pop() if len(queues) == 1 else None, attributes):
            carrier: dict[str, str] = {}
            propagate.inject(carrier)
            if carrier:
                shared = {id(each): each for each in draft.options}
                traced = {
                    key: replace(each, metadata=(each.metadata or {}) | carrier)
                    for key, each in shared.items()
                }
                draft.options = [traced[id(each)] for each in draft.options]
            yield

    def process(job: JobContext) -> Iterator[None]:
        token = context.attach(propagate.extract(job.metadata))
        try:
            with span(
                "process", job.queue, _about(job.id, job.task, job.group) | {"fairlane.attempt": job.attempt}
            ):
                yield
        finally:
            context.detach(token)

    runtime = app._runtime
    if not runtime.around_enqueue:
        runtime.around_enqueue = send
        app.middleware(process, outermost=True)


def _about(id: str, task: str, group: str) -> dict[str, Any]:
    return {"messaging.message.id": id, "fairlane.task": task, "fairlane.group": group}
