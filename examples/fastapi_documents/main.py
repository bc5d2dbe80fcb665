"""The web app. It trusts the tenant in the path, where a real one would take it from the login."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pipeline import Approval, app, process

from fairlane import Job, JobFinished, JobNotFound
from fairlane.web import dashboard

TOKEN = os.environ.get("DASHBOARD_TOKEN") or secrets.token_urlsafe()
Tenant = Annotated[str, InPath(pattern=r"^[\w-]{1,40}$")]


@asynccontextmanager
async def lifespan(api: FastAPI) -> AsyncIterator[None]:
    if "DASHBOARD_TOKEN" not in os.environ:
        print(f"The token for the dashboard at /jobs/ is {TOKEN}")
    async with app.worker(grace=5):
        yield


api = FastAPI(lifespan=lifespan)
api.mount("/jobs", dashboard(app, auth=TOKEN))


async def tenants_job(tenant: Tenant, id: str) -> Job[str | None]:
    try:
        job = await process.ajob(id)
    except JobNotFound:
        raise HTTPException(404) from None
    if (await job.ainfo()).group != tenant:
        raise HTTPException(404)
    return job


Document = Annotated[Job[str | None], Depends(tenants_job)]


@api.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("page.html"))


@api.post("/{tenant}/documents", status_code=202)
async def upload(
    tenant: Tenant, text: Annotated[str, Body(embed=True, pattern=r"\S", max_length=100_000)]
) -> dict[str, str]:
    job = await process.using(group=tenant).aenqueue(text)
    return {"id": job.id}


@api.post("/{tenant}/documents/{id}/approval", status_code=204)
async def approve(job: Document, approval: Approval) -> None:
    try:
        await job.asignal("approval", approval, idempotency_key="the decision")
    except JobFinished:
        raise HTTPException(409, "This document is finished.") from None


@api.get("/{tenant}/documents/{id}/events", response_class=EventSourceResponse)
async def events(
    job: Document, last_event_id: Annotated[int | None, Header(ge=0)] = None
) -> AsyncIterator[ServerSentEvent]:
    """Summaries as they are emitted, and progress as it changes. A browser that reconnects misses none."""
    stream, shown = job.astream(after=last_event_id), None
    arriving = asyncio.ensure_future(anext(stream, None))
    try:
        while True:
            if (progress := (await job.ainfo()).progress) and progress != shown:
                shown, data = (
                    progress,
                    {"done": progress.done, "total": progress.total, "note": progress.note},
                )
                yield ServerSentEvent(event="progress", data=data)
            await asyncio.wait([arriving], timeout=0.25)
            if arriving.done():
                if (event := arriving.result()) is None:
                    break
                yield ServerSentEvent(event="summary", id=str(event.id), data=event.value)
                arriving = asyncio.ensure_future(anext(stream, None))
    finally:
        arriving.cancel()
    info = await job.ainfo()
    outcome = str(info.error) if info.error else "turned down" if await job.aresult() is None else "published"
    yield ServerSentEvent(event="end", data=outcome)


@api.get("/{tenant}/usage")
async def usage(tenant: Tenant) -> dict[str, float]:
    spent = await app.limits.ausage("tokens", key=tenant)
    return {"used": spent.used["tokens"], "limit": spent.hard["tokens"]}
