from django.core.management.base import BaseCommand
from oscar.core.loading import get_model

from ...outbox import send


class Command(BaseCommand):
    help = "Sends the calls that Orderwatch missed. Run it every minute."

    def handle(self, **_: object) -> None:
        for order in get_model("order", "Order").objects.filter(orderwatch_calls__isnull=False).distinct():
            send(order, seconds=15)
