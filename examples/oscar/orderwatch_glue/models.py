from django.db import models


class Call(models.Model):
    """A call that Orderwatch has not answered yet."""

    order = models.ForeignKey("order.Order", models.CASCADE, related_name="orderwatch_calls")
    path = models.TextField()
    body = models.JSONField()
