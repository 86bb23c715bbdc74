from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    func,
    literal_column,
)

from webapp.store.tables.base import (
    VACUUM_OFTEN,
    Json,
    Key,
    Micros,
    OfManyRows,
    Serial,
    metadata,
    partial_index,
)

# Closing rewrites the row and so every index on it: each index added here slows a burst.
orders = Table(
    "orders",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("number", Key, nullable=False, unique=True),
    Column("status", Key, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", Micros, nullable=False),
    Column("deadline", Micros, nullable=False),
    Column("confirm_after", Micros, nullable=False),
    Column("paid_at", Micros),
    Column("confirmed_at", Micros),
    Column("closed_at", Micros),
    Column("close_due_at", Micros),
    Column("confirm_due_at", Micros),
    Column("close_wanted_at", Micros),
    Column("close_source", Text),
    Column("close_actor", Text),
    Column("close_reason", Text),
    Column("counting_until", Micros),
    Column("has_related_rows", Boolean, nullable=False),  # any attempt, payment or case, or a large basket
    Column("fingerprint", Text, nullable=False),  # of the request that created it
    Column("erased_at", Micros),
    Column("customer", Text),
    Column("url", Text),
    Column("items", Json, nullable=False),
    Column("metadata", Json),
    Column("shop_agrees", Boolean),  # to the close that is wanted
    CheckConstraint("(status = 'closed') = (closed_at IS NOT NULL)", name="orders_closed_has_its_time"),
    postgresql_with=VACUUM_OFTEN,
)
# What lists sort by: the deadline while an order is open, afterwards the moment it reached its status.
status_time = func.coalesce(orders.c.confirmed_at, orders.c.closed_at, orders.c.paid_at, orders.c.deadline)
Index("orders_by_status", orders.c.status, status_time, orders.c.id)
partial_index("orders_to_close", orders.c.close_due_at, orders.c.id, where=orders.c.close_due_at.is_not(None))
partial_index(
    "orders_to_confirm", orders.c.confirm_due_at, orders.c.id, where=orders.c.confirm_due_at.is_not(None)
)

stock = Table(
    "stock",
    metadata,
    Column("sku", Key, primary_key=True),
    Column("on_hand", BigInteger, nullable=False),
    Column("held", BigInteger, nullable=False),
    CheckConstraint("held >= 0", name="stock_held_is_not_negative"),
)

# holds and events are written by the thousand, in the order's own transaction, so a
# foreign key would only add a lookup per row.
holds = Table(
    "holds",
    metadata,
    Column("order_id", BigInteger, primary_key=True),
    Column("sku", Key, primary_key=True),
    Column("quantity", BigInteger, nullable=False),
    Index("holds_by_sku", "sku", "order_id"),
    sqlite_with_rowid=False,
)

events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger),
    Column("type", Text, nullable=False),
    Column("at", Micros, nullable=False),
    Column("actor", Text, nullable=False),
    Column("by_staff", Boolean, nullable=False),
    Column("status", Text),
    Column("version", Integer),
    Column("details", Json),
    Index("events_by_order", "order_id"),
)
by_staff: ColumnElement[bool] = literal_column(
    "by_staff"
)  # bare, so that a query and the index spell it alike on both databases
partial_index("events_by_staff", events.c.id, where=by_staff)

attempts = Table(
    "attempts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id"), nullable=False),
    Column("account", Key, nullable=False),
    Column("reference", Key, nullable=False),
    Column("created_at", Micros, nullable=False),
    Column("expires_at", Micros, nullable=False),
    Column("late", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("found", Boolean, nullable=False),
    Column("closed_unseen", Boolean, nullable=False),
    Column("tried_at", Micros),
    Column("answered_at", Micros),
    Column("requery_at", Micros),
    Column("poll_at", Micros, nullable=False),
    Column("checks", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("refusals", Integer, nullable=False),
    Column("error", Text),
    Column("next_call", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("due_at", Micros),
    Column("leased_until", Micros),
    Column("withdrawn_at", Micros),
    UniqueConstraint("account", "reference"),
    Index("attempts_by_order", "order_id"),
    postgresql_with=VACUUM_OFTEN,
)
partial_index(
    "attempts_to_check",
    attempts.c.account,
    attempts.c.priority,
    attempts.c.due_at,
    where=attempts.c.due_at.is_not(None),
)

# "May this order close?", put to the shop. An order's row serves each time that it is asked.
questions = Table(
    "questions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id"), nullable=False, unique=True),
    Column("waiting", Boolean, nullable=False),
    Column("unanswered", Boolean, nullable=False),
    Column("tried_at", Micros),
    Column("requery_at", Micros),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("priority", Integer, nullable=False),
    Column("due_at", Micros),
    Column("leased_until", Micros),
    postgresql_with=VACUUM_OFTEN,
)
partial_index(
    "questions_to_ask", questions.c.priority, questions.c.due_at, where=questions.c.due_at.is_not(None)
)

payments = Table(
    "payments",
    metadata,
    Column("id", Key, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id")),  # none while unmatched
    Column("account", Key),  # none for money that only the shop or staff reported
    Column("transaction_id", Key, nullable=False),
    Column("reference", Key, nullable=False),
    Column("reported_as", Text),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("paid_at", Micros),
    Column("received_at", Micros, nullable=False),
    Column("dismissed_at", Micros),
    Column("subtotal", BigInteger),
    Column("adjustment", BigInteger),
    Column("unsized_refund", Boolean),
    Column("reported_amount", BigInteger),
    Column("stands_for", Text),
    Column("unclear", Boolean),
    Column("moved_from", Text),
    UniqueConstraint("transaction_id", "account"),
    Index("payments_by_order", "order_id"),
)
_has_no_order = payments.c.order_id.is_(None)
is_unmatched = OfManyRows(_has_no_order)
# The bound on the time leads to `payments_awaiting_a_match`.
awaits_a_match = is_unmatched & payments.c.dismissed_at.is_(None) & (payments.c.received_at > 0)
payment_time = func.coalesce(payments.c.paid_at, payments.c.received_at)
# With all that a day's totals read. To leave the table alone, PostgreSQL wants the expression's columns too.
Index(
    "payments_by_time",
    *(payment_time, payments.c.account, payments.c.currency, payments.c.amount),
    postgresql_include=["paid_at", "received_at", "source"],
)
Index("payments_by_account", payments.c.account, payment_time)
Index("payments_by_amount", payments.c.amount, payments.c.currency, payment_time, payments.c.account)
partial_index("payments_unmatched", payments.c.reference, where=_has_no_order)
partial_index(
    "payments_awaiting_a_match",
    payments.c.received_at,
    where=_has_no_order & payments.c.dismissed_at.is_(None),
)

refunds = Table(
    "refunds",
    metadata,
    Column("id", Key, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id")),
    Column("payment_id", Key, nullable=False),  # no foreign key: news of a refund can precede its payment
    Column("account", Key),
    Column("kind", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("currency", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("requested_at", Micros, nullable=False),
    Column("settled_at", Micros),
    Column("tried_at", Micros),
    Column("failures", Integer, nullable=False),
    Column("detail", Text),
    Column("due_at", Micros),
    Column("leased_until", Micros),
    Column("cause", Text),
    Column("seen_at", Micros),
    Index("refunds_by_order", "order_id"),
    Index("refunds_by_payment", "payment_id"),
)
refund_time = func.coalesce(refunds.c.settled_at, refunds.c.requested_at)
Index("refunds_by_time", refund_time)
Index("refunds_by_account", refunds.c.account, refund_time)
Index("refunds_by_amount", refunds.c.amount, refunds.c.currency, refund_time)
partial_index("refunds_to_send", refunds.c.account, refunds.c.due_at, where=refunds.c.due_at.is_not(None))

# The money that a person accepted as an order's full payment, or kept on closing it.
acceptances = Table(
    "acceptances",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id"), nullable=False),
    Column("currency", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("withdrawn_at", Micros),
    Column("on_closing", Boolean),
    Index("acceptances_by_order", "order_id"),
)

cases = Table(
    "cases",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("order_id", BigInteger, ForeignKey("orders.id")),
    Column("payment_id", Key, ForeignKey("payments.id"), unique=True),  # only for unmatched money
    Column("reason", Key, nullable=False),
    Column("amount", BigInteger, nullable=False),  # the money at risk
    Column("currency", Text, nullable=False),
    Column("detail", Text),
    Column("opened_at", Micros, nullable=False),
    Column("ended_at", Micros),
    Column("owner", Text),
    Column("other_sums", Text),
    Column("ruled_at", Micros),  # when it came before the rules
    Column("ended_by", Text),
    Column("outcome", Text),  # the type of the event that ended it
    Index("cases_by_order", "order_id"),
)
case_is_open = cases.c.ended_at.is_(None)
partial_index("cases_open", cases.c.order_id, cases.c.reason, where=case_is_open, unique=True)
partial_index(
    "cases_by_risk", cases.c.currency, cases.c.reason, cases.c.amount.desc(), cases.c.id, where=case_is_open
)
partial_index("cases_by_age", cases.c.reason, cases.c.opened_at, cases.c.id, where=case_is_open)
partial_index(
    "cases_to_rule", cases.c.reason, cases.c.opened_at, where=case_is_open & cases.c.ruled_at.is_(None)
)
Index("cases_by_opening", cases.c.reason, cases.c.opened_at, cases.c.id)
partial_index(
    "cases_by_ending", cases.c.reason, cases.c.ended_at, cases.c.id, where=cases.c.ended_at.is_not(None)
)
partial_index("cases_by_owner", cases.c.owner, where=case_is_open & cases.c.owner.is_not(None))
