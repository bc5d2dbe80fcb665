from django.db import transaction
from django.forms import modelform_factory
from django.shortcuts import redirect, render

from shop.models import Order
from shop.tasks import write_receipt

OrderForm = modelform_factory(Order, fields=["store", "item", "quantity"])


def orders(request):
    form = OrderForm(request.POST or None)
    if form.is_valid():
        with transaction.atomic():  # both the order and its job, or neither
            order = form.save()
            write_receipt.using(group=order.store).enqueue(order.pk)
        return redirect("orders")
    return render(request, "orders.html", {"form": form, "orders": Order.objects.order_by("-pk")[:20]})
