"""An order that is charged, waits for approval, and is then shipped or refunded.

Each command is a process of its own, and nothing runs between them:

    python examples/order_approval.py place lamp desk     # prints the order's id
    python examples/order_approval.py approve ID          # or: reject ID
"""

import argparse
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import fairlane

app = fairlane.App()
PRICE = Decimal("19.90")


@dataclass
class Receipt:
    reference: str
    amount: Decimal


@dataclass
class Approval:
    ok: bool


def charge(order_id: str, amount: Decimal) -> Receipt:
    # A crash can repeat a step that has not finished, so a real gateway gets this as its idempotency key.
    print(f"Charged {amount}")
    return Receipt(f"charge-{order_id}", amount)


def refund(receipt: Receipt) -> None:
    print(f"Refunded {receipt.amount}")


@app.task
def ship(item: str) -> str:
    return f"parcel-{item}"


@app.task
def order(items: list[str]) -> str:
    ctx = fairlane.current()
    receipt = ctx.step("charge", charge, ctx.id, PRICE * len(items))
    try:
        approval = ctx.receive("approval", type=Approval, timeout=timedelta(days=1))
    except fairlane.SignalTimeout:
        approval = Approval(ok=False)
    if not approval.ok:
        ctx.step("refund", refund, receipt)
        return "Not approved"
    return "Shipped as " + ", ".join(ctx.gather("ship", [ship.bind(item) for item in items]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Place an order, or decide on one.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("place").add_argument("items", nargs="+")
    for verdict in ("approve", "reject"):
        commands.add_parser(verdict).add_argument("id")
    options = parser.parse_args()

    if options.command == "place":
        job = order.enqueue(options.items)
        app.run(burst=True)
        print(f"{job.explain().detail} Its id is {job.id}")
    else:
        job = order.job(options.id)
        job.signal("approval", Approval(ok=options.command == "approve"))
        app.run(burst=True)
        print(job.result())


if __name__ == "__main__":
    try:
        main()
    except fairlane.FairlaneError as error:
        raise SystemExit(str(error)) from None
