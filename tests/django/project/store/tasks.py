import os

from fairlane.contrib.django import app
from store.djangos_tasks import *  # noqa: F403
from store.models import Order


@app.task
def echo(value: int = 0) -> int:
    return value


@app.task
def count() -> tuple[int, int]:
    return Order.objects.count(), os.getpid()


@app.task
async def acount() -> tuple[int, int]:
    return await Order.objects.acount(), os.getpid()
