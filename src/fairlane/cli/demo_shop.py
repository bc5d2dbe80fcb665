"""The app behind `fairlane demo --dashboard`: real jobs, for a shop whose services are make-believe."""

import asyncio
import random
import threading
from decimal import Decimal

from fairlane.app import App
from fairlane.errors import Fail
from fairlane.job_context import current
from fairlane.model.limits import Budget, Quota
from fairlane.model.options import Priority, Retry
from fairlane.model.state import State

app = App(retention=900)

payments = Quota("payments-api", rate=10, window=10, concurrency=3)
tokens = Budget("llm-tokens", hard={"tokens": 20_000}, soft={"tokens": 15_000}, per="group", period="hour")

_TRAFFIC = {"acme": 6, "globex": 3, "initech": 2, "umbrella": 1, "hooli": 1}
_TICK = 0.25
_MOST_WAITING = 30


async def _work(seconds: float) -> None:
    await asyncio.sleep(seconds * random.lognormvariate(0, 0.5))


@app.task(name="mail.send", queue="mail", retry=Retry(attempts=3, backoff=2))
async def send(to: str, template: str) -> str:
    """Send one message."""
    await _work(0.15)
    if to.endswith(".invalid"):
        raise ConnectionError(f"No mail server answers for {to.partition('@')[2]}")
    if random.random() < 0.08:
        raise TimeoutError("The mail server took too long")
    return f"queued as {random.getrandbits(32):08x}"


@app.task(name="billing.charge", queue="billing", priority=Priority.HIGH, limits=payments)
async def charge(order: int, amount: Decimal, card_token: str) -> str:
    """Charge a card, within the payment provider's rate."""
    await _work(0.4)
    if order % 25 == 0:
        raise Fail("The card was declined")
    return f"receipt-{order}"


@app.task(name="reviews.summarise", limits=tokens, cost={"tokens": 2000})
async def summarise(product: int) -> str:
    """Summarise a product's reviews, within the tenant's token budget."""
    await _work(0.8)
    await current().aspend(tokens=random.randint(1200, 2000))
    return "Customers like it."


@app.task(name="catalog.import")
async def import_catalog(rows: int) -> int:
    """Import a catalog, and report as it goes."""
    ctx = current()
    for done in range(100, rows + 1, 100):
        await _work(0.5)
        ctx.progress(done, rows, "Importing products")
        await ctx.aemit(f"Imported rows {done - 99:,} to {done:,}")
    return rows


@app.task(name="reports.sales")
async def sales(region: str) -> int:
    """Add up one region's sales."""
    await _work(4)
    return random.randint(1000, 9000)


@app.task(name="reports.merge")
async def merge(totals: list[int]) -> int:
    await _work(2)
    return sum(totals)


@app.task(name="reports.publish")
async def publish(total: int) -> str:
    await _work(1)
    return f"Sales came to {total:,}."


@app.task(name="orders.refund", queue="billing")
async def refund(order: int) -> str:
    """Wait for the signal "approval", and then refund."""
    await current().areceive("approval")
    return f"refunded {order}"


def open_shop() -> None:
    """Enough at once that every page has something to show."""
    app.groups.set("globex", weight=2)
    app.groups.set("hooli", concurrency=2, max_backlog=10_000)
    app.schedules.set("catalog-sync", import_catalog.using(group="globex").bind(6000), every=20)
    app.schedules.set(
        "newsletter", send.bind("all@example.com", "news"), cron="0 9 * * 1", tz="Europe/Berlin"
    )
    report = merge.bind([sales.bind(region).output for region in ("europe", "americas", "asia")])
    app.schedules.set("sales-report", report, every=45, on_success=publish.bind(report.output))
    for name in ("catalog-sync", "sales-report"):
        app.schedules.trigger(name)
    app.enqueue_many(summarise.using(group="acme").bind(product) for product in range(20))
    app.enqueue_many(
        charge.using(group="acme").bind(order, Decimal("19.90"), "tok_demo") for order in range(25)
    )
    app.enqueue_many(send.using(group="initech").bind(f"user{n}@mail.invalid", "welcome") for n in range(3))
    send.using(group="umbrella", delay=3600).enqueue("ann@example.com", "reminder")
    refund.using(group="globex", metadata={"reason": "Arrived broken"}).enqueue(7)


def trade(closing: threading.Event) -> None:
    """Keep work coming. What a limit holds back is topped up, so that it binds without piling up."""
    order = 100
    while not closing.wait(_TICK):
        order += 1
        [group] = random.choices(list(_TRAFFIC), list(_TRAFFIC.values()))
        domain = "mail.invalid" if random.random() < 0.01 else "example.com"
        calls = [send.using(group=group).bind(f"user{order}@{domain}", kind) for kind in ("order", "invoice")]
        if app.jobs.counts(task=charge)[State.READY] < _MOST_WAITING:
            calls.append(
                charge.using(group=group).bind(order, Decimal(random.randint(500, 9999)) / 100, "tok_demo")
            )
        if order % 20 == 0 and app.jobs.counts(task=summarise)[State.READY] < _MOST_WAITING:
            calls.append(summarise.using(group=group).bind(order))
        app.enqueue_many(calls)
