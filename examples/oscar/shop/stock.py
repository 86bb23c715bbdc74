"""Oscar moves no stock on a change of status alone."""

from django.dispatch import receiver
from oscar.apps.order.models import Order
from oscar.apps.order.processing import EventHandler
from oscar.apps.order.signals import order_status_changed


@receiver(order_status_changed)
def move_stock(order: Order, new_status: str, **_: object) -> None:
    if new_status == "Cancelled":
        EventHandler().cancel_stock_allocations(order)
    elif new_status == "Shipped":
        EventHandler().consume_stock_allocations(order)
