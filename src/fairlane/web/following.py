"""Following one job: its result, and its events by the page or as a server-sent stream."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from msgspec import json
from starlette.responses import Response, StreamingResponse

from fairlane.codec.secrets import MASK, shown
from fairlane.errors import FairlaneError, InvalidOption, ResultTimeout
from fairlane.job import Job
from fairlane.model.journal import Event
from fairlane.web.access import Refusal
from fairlane.web.replies import Uncut, as_json, describe_error
from fairlane.web.visit import Visit

LONGEST_WAIT = 60
_KEEP_ALIVE = 15
_PAGE = 500
_LULL = 0.02
"""A page of events ends when the next has not come within this."""


class _Tail:
    """A job's events, with waits that can time out without ending the stream."""

    def __init__(self, job: Job[Any], after: str | None) -> None:
        self.is_over = False
        self._events = job.astream(after=after)
        self._next: asyncio.Future[Event | None] | None = None

    async def read(self, wait: float) -> list[Event]:
        events: list[Event] = []
        loop = asyncio.get_running_loop()
        deadline = None
        while not self.is_over and len(events) < _PAGE:
            self._next = self._next or asyncio.ensure_future(anext(self._events, None))
            await asyncio.wait([self._next], timeout=wait if deadline is None else deadline - loop.time())
            if not self._next.done():
                break
            arrived, self._next = self._next, None
            event = arrived.result()
            events += [event] if event else []
            self.is_over, deadline = event is None, deadline or loop.time() + _LULL
        return events

    async def aclose(self) -> None:
        # Cancelling a read ends the stream. One that is not being read ends when it is collected.
        if self._next and not self._next.cancel():
            self._next.exception()


async def result(visit: Visit) -> Response:
    visit.allow("wait", "reveal")
    reveal, job = _reveal(visit), await visit.app.ajob(visit.id)
    try:
        value = await job.aresult(_wait(visit, least=0))
    except ResultTimeout:
        return as_json({"state": (await job.ainfo()).state}, 202)

    def reply() -> Response:
        if not reveal and visit.app.jobs.inspect(job.id).result == MASK:
            return as_json({"state": "succeeded", "result": MASK, "masked": True})
        uncut = Uncut(value, reveal=reveal)
        return as_json({"state": "succeeded", "result": uncut.value, "masked": uncut.is_masked})

    return await asyncio.to_thread(reply)


async def events(visit: Visit) -> object:
    visit.allow("after", "wait", "reveal", "brief")
    reveal, brief, after = _reveal(visit), visit.parameter("brief", bool, False), visit.query.get("after")
    async with aclosing(_Tail(await visit.app.ajob(visit.id), after)) as tail:
        found = await tail.read(_wait(visit, least=1))
    items = [
        {"id": event.id, "attempt": event.attempt, "value": shown(event.value)}
        if brief
        else _event(event, reveal)
        for event in found
    ]
    return {"items": items, "next": found[-1].id if found else int(after or 0), "finished": tail.is_over}


async def stream(visit: Visit) -> Response:
    visit.allow("after", "reveal")
    reveal, job = _reveal(visit), await visit.app.ajob(visit.id)
    after = visit.request.headers.get("last-event-id") or visit.query.get("after")
    if after and not (after.isascii() and after.isdecimal() and len(after) < 10):
        raise InvalidOption(f"after must be the id of an event, not {after[:40]!r}.")

    async def messages() -> AsyncIterator[bytes]:
        yield b": open\n\n"
        try:
            async with aclosing(_Tail(job, after)) as tail:
                while not tail.is_over:
                    found = await tail.read(_KEEP_ALIVE)
                    parts = [b"id: %d\ndata: %b\n\n" % (e.id, json.encode(_event(e, reveal))) for e in found]
                    yield b"".join(parts) or b": waiting\n\n"
            yield b"event: end\ndata: %b\n\n" % json.encode({"state": (await job.ainfo()).state})
        except FairlaneError as error:
            yield b"event: problem\ndata: %b\n\n" % json.encode({"error": describe_error(error)[1]})

    return StreamingResponse(messages(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


def _event(event: Event, reveal: bool) -> dict[str, Any]:
    uncut = Uncut(event.value, reveal=reveal)
    return {"id": event.id, "attempt": event.attempt, "value": uncut.value, "masked": uncut.is_masked}


def _wait(visit: Visit, least: float) -> float:
    if not least <= (wait := visit.parameter("wait", float, least)) <= LONGEST_WAIT:
        raise InvalidOption(f"wait must be from {least} to {LONGEST_WAIT} seconds, not {wait:g}.")
    return wait


def _reveal(visit: Visit) -> bool:
    """Secrets go to a program that holds the token, and never to a browser's session."""
    token, reveal = visit.policy.token, visit.parameter("reveal", bool, False)
    if reveal and (visit.policy.read_only or not token or not token.is_borne_by(visit.request)):
        raise Refusal(403, "Forbidden", "reveal needs the bearer token of a dashboard that is not read-only.")
    return reveal
