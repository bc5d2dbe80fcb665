"""Workers import each installed app's `tasks` module."""

from fairlane.contrib.django import app
from shop.models import Order


@app.task(timeout=30)
def write_receipt(order_id: int) -> str:
    order = Order.objects.get(pk=order_id)
    order.receipt = f"Receipt {order.pk}: {order.quantity} x {order.item}"
    order.save(update_fields=["receipt"])
    return order.receipt


@app.task
async def count_orders() -> int:
    return await Order.objects.acount()


app.schedule("count-orders", count_orders.bind(), cron="0 * * * *")
