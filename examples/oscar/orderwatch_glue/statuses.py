"""Your shop's names for them. Any other status counts as paid, so that order is never cancelled."""

UNPAID, PAID, CANCELLED = "Pending", "Paid", "Cancelled"
