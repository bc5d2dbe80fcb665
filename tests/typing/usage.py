"""What type checkers must infer, and, on each line that ends in `# wrong`, flag."""

from dataclasses import dataclass
from typing import Any, assert_type

import fairlane
from fairlane import App, Call, Job, Retry
from fairlane.contrib.django import app as djangos_app
from fairlane.testing import Harness, harness

app = App()


@dataclass
class Receipt:
    total: int


@app.task
def send(to: str, *, copies: int = 1) -> Receipt:
    return Receipt(copies)


@app.task(queue="mail", retry=Retry(attempts=3))
async def fetch(url: str) -> bytes:
    return b""


@app.declare(name="file")
def file(receipt: Receipt) -> int:
    raise NotImplementedError


@djangos_app.task
def double(n: int) -> int:
    return 2 * n


async def right() -> None:
    assert_type(send("a"), Receipt)
    assert_type(await fetch("a"), bytes)
    assert_type(send.enqueue("a", copies=2), Job[Receipt])
    assert_type(send.enqueue("a").result(), Receipt)
    assert_type(send.using(group="acme").enqueue("a").result(timeout=1), Receipt)
    assert_type(fetch.enqueue("a").result(), bytes)
    assert_type(await (await fetch.aenqueue("a")).aresult(), bytes)
    assert_type(double.enqueue(1).result(), int)
    assert_type(send.job("id").result(), Receipt)
    assert_type(send.bind("a"), Call[Receipt])
    assert_type(app.enqueue_many(send.bind(to) for to in "ab")[0].result(), Receipt)
    assert_type(app.enqueue_workflow(file.bind(send.bind("a").output)).result(), int)
    assert_type((await app.aenqueue_workflow(send.bind("a"))).result(), Receipt)
    assert_type(fairlane.current().step("name", send, "a"), Receipt)
    assert_type(fairlane.current().receive("name", type=Receipt), Receipt)
    assert_type(fairlane.current().gather("name", [fetch.bind("a")]), list[bytes])
    assert_type(await app.ajob("id"), Job[Any])
    assert_type(await send.enqueue("a").ainfo(), fairlane.JobInfo)
    with harness(app) as h:
        assert_type(h, Harness)


async def wrong() -> None:
    send.enqueue(1)  # wrong
    send.enqueue()  # wrong
    send.enqueue("a", copeis=2)  # wrong
    send.enqueue("a", 2)  # wrong
    send.using(group="acme").enqueue(1)  # wrong
    send.using(gruop="acme")  # wrong
    send.using(priority="high")  # wrong
    send.bind(1)  # wrong
    send.using(group="acme").bind("a", copies="two")  # wrong
    fetch.enqueue(1)  # wrong
    await fetch.aenqueue(1)  # wrong
    double.enqueue("one")  # wrong
    file.bind(fetch.bind("a").output)  # wrong
    print(send.enqueue("a").result().subtotal)  # wrong
    await send.enqueue("a").areschedule(priority="high")  # wrong
    print(fairlane.Ap)  # wrong
