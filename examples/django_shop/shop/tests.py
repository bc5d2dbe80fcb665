from django.test import TestCase

from fairlane.contrib.django import app
from fairlane.testing import harness
from shop.models import Order
from shop.tasks import count_orders, write_receipt


class OrderTests(TestCase):
    def setUp(self):
        self.jobs = self.enterContext(harness(app))

    def test_an_order_gets_a_receipt(self):
        self.client.post("/", {"store": "acme", "item": "anvil", "quantity": 2})
        [enqueued] = self.jobs.enqueued(write_receipt)
        self.assertEqual(enqueued.info.group, "acme")
        self.jobs.drain(propagate=True)
        self.assertIn("2 x anvil", Order.objects.get().receipt)

    def test_orders_are_counted_each_hour(self):
        Order.objects.create(store="acme", item="anvil", quantity=1)
        [ran] = self.jobs.run_for(3600, propagate=True)
        self.assertEqual(count_orders.job(ran.id).result(0), 1)

    async def test_jobs_of_both_kinds_see_an_async_tests_rows(self):
        order = await Order.objects.acreate(store="acme", item="anvil", quantity=1)
        receipt, count = await write_receipt.aenqueue(order.pk), await count_orders.aenqueue()
        await self.jobs.adrain(propagate=True)
        self.assertIn("1 x anvil", await receipt.aresult(0))
        self.assertEqual(await count.aresult(0), 1)
