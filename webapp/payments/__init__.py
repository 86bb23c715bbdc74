"""Recording money: attempts, payments, reports and refunds."""
