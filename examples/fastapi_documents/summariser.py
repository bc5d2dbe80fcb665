"""Stands in for a language model's API: it is slow, counts tokens, and limits its callers' rate."""

import asyncio
import time
from collections import deque
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException

PER_SECOND = 10

api = FastAPI()
recent: deque[float] = deque(maxlen=PER_SECOND)


@api.post("/summarise")
async def summarise(text: Annotated[str, Body(embed=True)]) -> dict[str, str | int]:
    if len(recent) == PER_SECOND and time.monotonic() - recent[0] < 1:
        raise HTTPException(429, headers={"Retry-After": "1"})
    recent.append(time.monotonic())
    await asyncio.sleep(0.2)
    words = text.split()
    return {"summary": " ".join(words[:5]), "tokens": len(words) + len(words[:5])}
