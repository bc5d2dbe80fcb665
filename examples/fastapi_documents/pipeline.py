"""Summarises a tenant's document page by page, and publishes it once someone approves."""

import os
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import httpx

import fairlane
from fairlane import App, Budget, Quota

PAGES_AT_ONCE = 3

app = App()
service_rate = Quota("summariser", rate=5, window=1, concurrency=4)  # for all tenants together
tokens = Budget("tokens", hard={"tokens": 10_000}, per="group", period="month")  # for each
service: httpx.AsyncClient


@dataclass
class Approval:
    approved: bool


@app.lifespan
async def connect() -> AsyncIterator[None]:
    global service
    url = os.environ.get("SUMMARISER_URL", "http://127.0.0.1:8001")
    async with httpx.AsyncClient(base_url=url, trust_env=False) as service:
        yield


@app.task(limits=[service_rate, tokens], cost=lambda page: {"tokens": 2 * len(page.split())}, timeout=30)
async def summarise(page: str) -> str:
    reply = await service.post("/summarise", json={"text": page})
    if reply.status_code == 429:  # someone else has used the service too
        wait = timedelta(seconds=int(reply.headers["Retry-After"]))
        await fairlane.current().aspend(tokens=0)
        await app.limits.apause("summariser", until=datetime.now(UTC) + wait)
        raise fairlane.Snooze(wait)
    answer = reply.raise_for_status().json()
    await fairlane.current().aspend(tokens=answer["tokens"])
    return str(answer["summary"])


@app.task(retry=fairlane.Retry(attempts=1))  # each page has retries of its own
async def process(text: str) -> str | None:
    """The summary, or None if it was turned down. While it waits, this job holds no slot."""
    ctx = fairlane.current()
    pages = re.split(r"\n\s*\n", text.strip())
    summaries: list[str] = []
    for start in range(0, len(pages), PAGES_AT_ONCE):
        ctx.progress(start, len(pages), "summarising")
        calls = [summarise.bind(page) for page in pages[start : start + PAGES_AT_ONCE]]
        for summary in await ctx.agather(f"pages-{start}", calls):  # the children inherit the tenant
            summaries.append(summary)
            await ctx.aemit(summary)
    ctx.progress(len(pages), len(pages), "waiting for approval")
    answer = await ctx.areceive("approval", type=Approval, timeout=timedelta(days=7))
    return "\n".join(summaries) if answer.approved else None
