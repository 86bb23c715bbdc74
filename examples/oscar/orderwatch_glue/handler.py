"""The one webhook handler: it answers Orderwatch's question, and follows its events."""

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oscar.apps.order.signals import order_status_changed
from oscar.core.loading import get_class, get_model
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from .reports import report_cancellation
from .statuses import CANCELLED, PAID, UNPAID

Order = get_model("order", "Order")
EventHandler = get_class("order.processing", "EventHandler")
FOLLOWED = {"order.closed", "order.reopened", "order.extended", "order.paid"}


@csrf_exempt
@require_POST
@transaction.atomic
def webhook(request: HttpRequest) -> HttpResponse:
    try:
        event = Webhook(settings.ORDERWATCH_WEBHOOK_SECRET).verify(request.body, dict(request.headers))
    except (WebhookVerificationError, ValueError):
        return HttpResponse(status=401)
    order = Order.objects.select_for_update().filter(number=event["data"].get("number")).first()
    if event["type"] == "order.close_proposed":
        if order:
            cancel(order)
        return JsonResponse({"state": "paid" if order and order.status != CANCELLED else "closed"})
    if order and event["type"] in FOLLOWED and is_new(order, event):
        follow(order, event["type"])
    return HttpResponse(status=204)


def is_new(order: Order, event: dict) -> bool:
    """The note shows staff what happened, and marks the event as handled."""
    message = f"Orderwatch event {event['id']}: {event['type']} by {event['actor']}"
    if deadline := event["data"].get("deadline"):
        message += f", to be paid by {deadline}"
    return order.notes.get_or_create(note_type="System", message=message)[1]


def follow(order: Order, event_type: str) -> None:
    """The echo of our own payment or cancellation finds the order no longer unpaid, and changes nothing."""
    if event_type == "order.closed":
        cancel(order)
    elif event_type == "order.paid":
        move(order, UNPAID, PAID)
    elif event_type == "order.reopened" and order.status == CANCELLED:
        reopen(order)


def cancel(order: Order) -> None:
    if move(order, UNPAID, CANCELLED):
        EventHandler().cancel_stock_allocations(order)


def reopen(order: Order) -> None:
    lines = [line for line in order.lines.all() if line.allocation_cancelled]
    if any(line.stockrecord.net_stock_level < line.quantity for line in lines):
        report_cancellation(order, "Its stock has been sold since")
        return
    for line in lines:
        line.stockrecord.allocate(line.quantity)
        line.num_allocated, line.allocation_cancelled = line.quantity, False
        line.save()
    money = sum(source.amount_available_for_refund for source in order.sources.all())
    move(order, CANCELLED, PAID if money >= order.total_incl_tax else UNPAID)


def move(order: Order, old: str, new: str) -> bool:
    """The guarded UPDATE: of a payment and a cancellation at the same moment, only one finds `old`."""
    if not Order.objects.filter(pk=order.pk, status=old).update(status=new):
        return False
    order.status = new
    order.status_changes.create(old_status=old, new_status=new)
    order_status_changed.send("orderwatch", order=order, old_status=old, new_status=new)
    return True
