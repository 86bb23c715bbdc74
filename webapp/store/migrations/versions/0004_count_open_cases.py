"""Count open cases"""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

SUMS = """
    SELECT reason, currency, CASE WHEN reason = 'provider_unreachable' THEN detail END,
           count(*), sum(amount / 1000000000), sum(amount % 1000000000)
    FROM cases WHERE ended_at IS NULL GROUP BY 1, 2, 3
"""
STUCK = "SELECT count(DISTINCT order_id) FROM cases WHERE ended_at IS NULL"


def upgrade() -> None:
    op.drop_index("cases_by_risk", "cases")
    op.execute(
        "CREATE INDEX cases_by_risk ON cases (currency, reason, amount DESC, id) WHERE ended_at IS NULL"
    )
    op.execute("CREATE INDEX cases_by_age ON cases (reason, opened_at, id) WHERE ended_at IS NULL")
    op.execute("CREATE INDEX cases_by_owner ON cases (owner) WHERE ended_at IS NULL AND owner IS NOT NULL")
    op.drop_index("webhook_deliveries_by_order", "webhook_deliveries")
    op.create_index("webhook_deliveries_by_order", "webhook_deliveries", ["order_id", "id"])

    connection = op.get_bind()
    counts = Counter({"open:orders": connection.execute(sa.text(STUCK)).scalar_one()})
    for reason, currency, detail, *sums in connection.execute(sa.text(SUMS)):
        for part, value in zip(("count", "billions", "units"), sums, strict=True):
            counts[f"open:cases:{reason}:{currency}:{(detail or '').partition(':')[0]}:{part}"] += int(value)
    if rows := [{"name": name, "value": value} for name, value in counts.items() if value]:
        connection.execute(sa.text("INSERT INTO tallies VALUES (0, 0, :name, :value)"), rows)
