"""Count how orders end"""

import time
from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

MINUTE, HOUR = 60_000_000, 3_600_000_000
SHOWN_FOR = 48 * HOUR  # the monitor looks no further back
RECENT = """
    status IN ('paid', 'confirmed', 'closed')
    AND coalesce(confirmed_at, closed_at, paid_at, deadline) >= :since
"""
ATTEMPT = "(SELECT account FROM attempts WHERE order_id = orders.id {} ORDER BY id DESC LIMIT 1)"
SUMS = f"""
    SELECT at / {MINUTE}, outcome, account, currency,
           count(*), sum(amount / 1000000000), sum(amount % 1000000000)
    FROM (
        SELECT closed_at AS at, currency, amount,
            CASE WHEN close_source IN ('expiry_event', 'delay_queue', 'sweep') THEN 'lost'
                ELSE 'cancelled' END AS outcome,
            coalesce({ATTEMPT.format("AND created_at <= orders.closed_at")}, '') AS account
        FROM orders WHERE {RECENT} AND closed_at >= :since
        UNION ALL
        SELECT paid_at, currency, amount,
            CASE WHEN EXISTS (
                SELECT 1 FROM events WHERE order_id = orders.id AND type = 'order.paid'
                AND replace(CAST(details AS text), ' ', '') LIKE :rescued
            ) THEN 'rescued' ELSE 'paid' END,
            coalesce(
                (SELECT account FROM payments WHERE order_id = orders.id ORDER BY received_at DESC LIMIT 1),
                {ATTEMPT.format("")}, ''
            )
        FROM orders WHERE {RECENT} AND paid_at >= :since
    ) AS ended GROUP BY 1, 2, 3, 4
"""


def upgrade() -> None:
    connection = op.get_bind()
    values = {"since": time.time_ns() // 1000 - SHOWN_FOR, "rescued": '%"rescued":true%'}
    counts: Counter[tuple[int, int, str]] = Counter()
    for minute, outcome, account, currency, *sums in connection.execute(sa.text(SUMS), values):
        for part, value in zip(("count", "billions", "units"), sums, strict=True):
            for period in (MINUTE, HOUR):
                start = minute * MINUTE // period * period
                counts[period, start, f"ended:{outcome}:{account}:{currency}:{part}"] += int(value)
    rows = [{"period": key[0], "start": key[1], "name": key[2], "value": n} for key, n in counts.items() if n]
    if rows:
        connection.execute(sa.text("INSERT INTO tallies VALUES (:period, :start, :name, :value)"), rows)
