"""Tracing, against the real OpenTelemetry SDK."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

import fairlane
from fairlane import Retry
from fairlane.contrib.otel import instrument


@pytest.fixture
def provider(app):
    made = TracerProvider()
    made.exported = InMemorySpanExporter()
    made.add_span_processor(SimpleSpanProcessor(made.exported))
    instrument(app, made)
    return made


def lineages(provider):
    """Each span's name, after those of its ancestors."""
    spans = {span.context.span_id: span for span in provider.exported.get_finished_spans()}

    def lineage(span):
        return f"{lineage(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

    return set(map(lineage, spans.values()))


def test_one_trace_runs_from_the_enqueue_to_the_jobs_children(app, provider):
    leaf = app.task(lambda: None, name="leaf", queue="leaves")

    @app.task(queue="parents")
    async def parent():
        await fairlane.current().agather("leaves", [leaf.bind()])
        await leaf.using(queue="later").aenqueue()

    with provider.get_tracer("shop").start_as_current_span("request"):
        job = parent.using(metadata={"order": "17"}).enqueue()
    app.run(burst=True)
    trunk = "request > send parents > process parents"
    assert {f"{trunk} > send leaves > process leaves", f"{trunk} > send later > process later"} < lineages(
        provider
    )
    assert len({span.context.trace_id for span in provider.exported.get_finished_spans()}) == 1
    assert job.info().metadata["order"] == "17"


def test_spans_follow_the_messaging_conventions(app, provider):
    @app.task(name="t", retry=Retry(attempts=2, backoff=0))
    def flaky():
        if fairlane.current().attempt == 1:
            raise KeyError("first")

    job = asyncio.run(flaky.using(group="acme").aenqueue())
    app.run(burst=True)
    send, failed, succeeded = provider.exported.get_finished_spans()
    shared = {
        "messaging.system": "fairlane",
        "messaging.destination.name": "default",
        "messaging.message.id": job.id,
        "fairlane.group": "acme",
    }
    for span, kind, operation in (send, SpanKind.PRODUCER, "send"), (succeeded, SpanKind.CONSUMER, "process"):
        assert shared.items() | {("messaging.operation.type", operation)} <= set(span.attributes.items())
        assert (span.kind, span.status.status_code) == (kind, StatusCode.UNSET)
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "KeyError")


def test_a_coroutine_that_is_stopped_by_its_timeout_is_an_error(app, provider):
    app.task(asyncio.Event().wait, name="t", timeout=0.01, retry=Retry(attempts=1)).enqueue()
    app.run(burst=True)
    assert provider.exported.get_finished_spans()[-1].attributes["error.type"] == "CancelledError"


def test_a_batch_and_a_workflow_are_one_send_each(app, provider):
    task = app.task(lambda *_: None, name="t")
    app.enqueue_many([task.bind()] * 3)
    app.enqueue_workflow(task.bind(task.bind().output))
    app.run(burst=True)
    spans = provider.exported.get_finished_spans()
    sends = [span for span in spans if span.kind is SpanKind.PRODUCER]
    assert [span.attributes["messaging.batch.message_count"] for span in sends] == [3, 2]
    assert [sum(span.context.trace_id == send.context.trace_id for span in spans) - 1 for send in sends] == [
        3,
        2,
    ]
