"""What the shop tells Orderwatch: new orders, payments and cancellations."""

from decimal import Decimal
from urllib.parse import quote

from django.conf import settings
from django.db.models.signals import post_save
from django.dispatch import receiver
from oscar.apps.order.abstract_models import AbstractOrder as Order
from oscar.apps.order.signals import order_placed, order_status_changed
from oscar.apps.payment.abstract_models import AbstractTransaction as Transaction

from .outbox import tell
from .statuses import CANCELLED

# ISO 4217's decimal places, where they are not two.
DECIMALS = dict.fromkeys("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split(), 0)  # noqa: SIM905
DECIMALS |= dict.fromkeys(["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"], 3)


def minor_units(amount: Decimal, order: Order) -> int:
    return round(amount * 10 ** DECIMALS.get(order.currency, 2))


def path(order: Order, action: str) -> str:
    return f"/orders/{quote(str(order.number), safe='')}/{action}"


@receiver(order_placed)
def report_order(order: Order, **_: object) -> None:
    tell(
        order,
        "/orders",
        number=str(order.number),
        amount=minor_units(order.total_incl_tax, order),
        currency=order.currency,
        deadline=(order.date_placed + settings.ORDERWATCH_TIME_TO_PAY).isoformat(),
        customer=order.email,
        items=[{"sku": line.partner_sku, "quantity": line.quantity} for line in order.lines.all()],
    )


@receiver(post_save, sender="payment.Transaction")
def report_money(instance: Transaction, created: bool, **_: object) -> None:
    order = instance.source.order
    if created and instance.txn_type == Transaction.DEBIT:
        # Orderwatch knows a provider's transaction id. For other ids, also send `provider` or `separate`.
        reference = instance.reference or f"oscar-{instance.pk}"
        tell(order, path(order, "pay"), reference=reference, amount=minor_units(instance.amount, order))
    elif created and instance.txn_type == Transaction.REFUND and order.status == CANCELLED:
        report_cancellation(order, "Refunded in Oscar")


@receiver(order_status_changed)
def report_status(sender: object, order: Order, new_status: str, **_: object) -> None:
    if new_status == CANCELLED and sender != "orderwatch":
        report_cancellation(order, "Cancelled in Oscar")


def report_cancellation(order: Order, reason: str) -> None:
    refunded = sum(source.amount_refunded for source in order.sources.all())
    tell(order, path(order, "cancel"), reason=reason, refunded=minor_units(refunded, order) or None)
