"""The shop's own notify_url, for a pretend provider. A real one would check the provider's signature."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oscar.apps.order.models import Order
from oscar.apps.payment.models import SourceType


@csrf_exempt
@require_POST
def notify(request: HttpRequest) -> HttpResponse:
    order = get_object_or_404(Order.objects.select_for_update(), number=request.POST.get("number"))
    if "refund" in request.POST:
        for source in order.sources.all():
            source.refund(source.amount_available_for_refund, f"refund-{order.number}")
        return HttpResponse("Refunded\n")
    if order.status != "Pending":
        return HttpResponse(f"Declined: the order is {order.status}\n", status=409)
    card, _ = SourceType.objects.get_or_create(name="Card")
    source = order.sources.create(source_type=card, currency=order.currency)
    source.debit(order.total_incl_tax, f"card-{source.pk}")
    order.set_status("Paid")
    return HttpResponse("Paid\n")
