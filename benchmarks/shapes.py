"""The arguments and results that the `paths` scenario sends, the same for every system."""

import os
import random
from dataclasses import dataclass

from pydantic import BaseModel

CASE = os.environ.get("BENCH_TASKS", "")
SIZES = {"payload-1k": 2**10, "payload-100k": 100 * 2**10, "payload-2m": 2 * 2**20}
RESULT = random.Random(1).randbytes(100 * 2**10) if CASE == "results-100k" else None


@dataclass
class Line:
    sku: str
    count: int
    price: float


@dataclass
class Order:
    customer: str
    lines: list[Line]
    tags: dict[str, str]


class LineModel(BaseModel):
    sku: str
    count: int
    price: float


class OrderModel(BaseModel):
    customer: str
    lines: list[LineModel]
    tags: dict[str, str]


def argument() -> object:
    """Random bytes, so that no store can compress them."""
    if CASE in SIZES:
        return random.Random(0).randbytes(SIZES[CASE])
    if CASE not in ("dataclass", "pydantic"):
        return b""
    order, line = (Order, Line) if CASE == "dataclass" else (OrderModel, LineModel)
    lines = [line(sku=f"sku-{n}", count=n, price=n * 1.5) for n in range(5)]
    return order(customer="acme", lines=lines, tags={"channel": "web"})
