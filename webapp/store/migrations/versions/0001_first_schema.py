"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "alert_channels",
        sa.Column("id", KEY, nullable=False),
        sa.Column("told_through", sa.BigInteger(), nullable=False),
        sa.Column("digest_at", sa.BigInteger(), nullable=False),
        sa.Column("troubles", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("alert_channels_pk")),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pk")),
        sa.UniqueConstraint("digest", name=op.f("api_keys_digest_unique")),
    )
    op.create_table(
        "audit_log",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_log_pk")),
    )
    op.create_table(
        "bulk_jobs",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("state", KEY, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("preview", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("counts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("duration", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("cancelled_by", sa.Text(), nullable=True),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("runner", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("bulk_jobs_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("bulk_jobs_by_state", "bulk_jobs", ["state", "id"])
    op.create_table(
        "events",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("by_staff", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("events_pk")),
    )
    op.create_index("events_by_order", "events", ["order_id"])
    op.create_index(
        "events_by_staff",
        "events",
        ["id"],
        sqlite_where=sa.text("by_staff"),
        postgresql_where=sa.text("by_staff"),
    )
    op.create_table(
        "holds",
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("sku", KEY, nullable=False),
        sa.Column("quantity", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("order_id", "sku", name=op.f("holds_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("holds_by_sku", "holds", ["sku", "order_id"])
    op.create_table(
        "instances",
        sa.Column("id", KEY, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("instances_pk")),
    )
    op.create_table(
        "orders",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("number", KEY, nullable=False),
        sa.Column("status", KEY, nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("deadline", sa.BigInteger(), nullable=False),
        sa.Column("confirm_after", sa.BigInteger(), nullable=False),
        sa.Column("paid_at", sa.BigInteger(), nullable=True),
        sa.Column("confirmed_at", sa.BigInteger(), nullable=True),
        sa.Column("closed_at", sa.BigInteger(), nullable=True),
        sa.Column("close_due_at", sa.BigInteger(), nullable=True),
        sa.Column("confirm_due_at", sa.BigInteger(), nullable=True),
        sa.Column("close_wanted_at", sa.BigInteger(), nullable=True),
        sa.Column("close_source", sa.Text(), nullable=True),
        sa.Column("close_actor", sa.Text(), nullable=True),
        sa.Column("close_reason", sa.Text(), nullable=True),
        sa.Column("counting_until", sa.BigInteger(), nullable=True),
        sa.Column("has_records", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("customer", sa.Text(), nullable=True),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("items", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("metadata", sa.JSON(none_as_null=True), nullable=True),
        sa.CheckConstraint(
            "(status = 'closed') = (closed_at IS NOT NULL)", name="orders_closed_has_its_time"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("orders_pk")),
        sa.UniqueConstraint("number", name=op.f("orders_number_unique")),
        postgresql_with={"autovacuum_vacuum_threshold": 50000, "autovacuum_vacuum_scale_factor": 0.005},
    )
    op.create_index(
        "orders_by_status",
        "orders",
        ["status", sa.literal_column("coalesce(confirmed_at, closed_at, paid_at, deadline)"), "id"],
    )
    op.create_index(
        "orders_to_close",
        "orders",
        ["close_due_at", "id"],
        sqlite_where=sa.text("close_due_at IS NOT NULL"),
        postgresql_where=sa.text("close_due_at IS NOT NULL"),
    )
    op.create_index(
        "orders_to_confirm",
        "orders",
        ["confirm_due_at", "id"],
        sqlite_where=sa.text("confirm_due_at IS NOT NULL"),
        postgresql_where=sa.text("confirm_due_at IS NOT NULL"),
    )
    op.create_table(
        "password_tries",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("address", KEY, nullable=False),
        sa.Column("login_digest", KEY, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("password_tries_pk")),
    )
    op.create_index("password_tries_by_time", "password_tries", ["at"])
    op.create_table(
        "pauses",
        sa.Column("kind", KEY, nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("last_deadline", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("kind", name=op.f("pauses_pk")),
    )
    op.create_table(
        "proven_accounts",
        sa.Column("identity", KEY, nullable=False),
        sa.PrimaryKeyConstraint("identity", name=op.f("proven_accounts_pk")),
    )
    op.create_table(
        "search_terms",
        sa.Column("term", KEY, nullable=False),
        sa.Column("rank", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("term", "rank", name=op.f("search_terms_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "secrets",
        sa.Column("name", KEY, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("secrets_pk")),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", KEY, nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("sessions_pk")),
    )
    op.create_table(
        "stock",
        sa.Column("sku", KEY, nullable=False),
        sa.Column("on_hand", sa.BigInteger(), nullable=False),
        sa.Column("held", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("held >= 0", name="stock_held_is_not_negative"),
        sa.PrimaryKeyConstraint("sku", name=op.f("stock_pk")),
    )
    op.create_table(
        "tallies",
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("period", "start", "name", name=op.f("tallies_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tally_log",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("counts", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("tally_log_pk")),
    )
    op.create_table(
        "users",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("login", KEY, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("users_pk")),
        sa.UniqueConstraint("login", name=op.f("users_login_unique")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("endpoint_id", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("state", KEY, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("first_tried_at", sa.BigInteger(), nullable=True),
        sa.Column("tried_at", sa.BigInteger(), nullable=True),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("webhook_deliveries_pk")),
        postgresql_with={"autovacuum_vacuum_threshold": 50000, "autovacuum_vacuum_scale_factor": 0.005},
    )
    op.create_index("webhook_deliveries_by_order", "webhook_deliveries", ["order_id"])
    op.create_index("webhook_deliveries_by_state", "webhook_deliveries", ["endpoint_id", "state", "id"])
    op.create_index(
        "webhook_deliveries_to_send",
        "webhook_deliveries",
        ["endpoint_id", "due_at", "id"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "webhook_endpoints",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("event_types", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("old_secret", sa.Text(), nullable=True),
        sa.Column("old_secret_until", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("disabled_at", sa.BigInteger(), nullable=True),
        sa.Column("removed_at", sa.BigInteger(), nullable=True),
        sa.Column("queued_through", sa.BigInteger(), nullable=False),
        sa.Column("failing_since", sa.BigInteger(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("quiet_until", sa.BigInteger(), nullable=True),
        sa.Column("probe_at", sa.BigInteger(), nullable=True),
        sa.Column("leased_by", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("webhook_endpoints_pk")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "acceptances",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("withdrawn_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("acceptances_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("acceptances_pk")),
    )
    op.create_index("acceptances_by_order", "acceptances", ["order_id"])
    op.create_table(
        "attempts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("account", KEY, nullable=False),
        sa.Column("reference", KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("found", sa.Boolean(), nullable=False),
        sa.Column("shut", sa.Boolean(), nullable=False),
        sa.Column("tried_at", sa.BigInteger(), nullable=True),
        sa.Column("answered_at", sa.BigInteger(), nullable=True),
        sa.Column("requery_at", sa.BigInteger(), nullable=True),
        sa.Column("poll_at", sa.BigInteger(), nullable=False),
        sa.Column("checks", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("refusals", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("next_call", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("attempts_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("attempts_pk")),
        sa.UniqueConstraint("account", "reference", name=op.f("attempts_account_reference_unique")),
        postgresql_with={"autovacuum_vacuum_threshold": 50000, "autovacuum_vacuum_scale_factor": 0.005},
    )
    op.create_index("attempts_by_order", "attempts", ["order_id"])
    op.create_index(
        "attempts_to_check",
        "attempts",
        ["account", "priority", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "bulk_items",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("number", KEY, nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("outcome", KEY, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["bulk_jobs.id"], name=op.f("bulk_items_job_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("bulk_items_pk")),
    )
    op.create_index("bulk_items_by_outcome", "bulk_items", ["job_id", "outcome", "id"])
    op.create_table(
        "payments",
        sa.Column("id", KEY, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("account", KEY, nullable=True),
        sa.Column("transaction_id", KEY, nullable=False),
        sa.Column("reference", KEY, nullable=False),
        sa.Column("reported_as", sa.Text(), nullable=True),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("paid_at", sa.BigInteger(), nullable=True),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("dismissed_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("payments_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("payments_pk")),
        sa.UniqueConstraint("transaction_id", "account", name=op.f("payments_transaction_id_account_unique")),
    )
    op.create_index(
        "payments_awaiting_a_match",
        "payments",
        ["received_at"],
        sqlite_where=sa.text("order_id IS NULL AND dismissed_at IS NULL"),
        postgresql_where=sa.text("order_id IS NULL AND dismissed_at IS NULL"),
    )
    op.create_index("payments_by_order", "payments", ["order_id"])
    op.create_index(
        "payments_unmatched",
        "payments",
        ["reference"],
        sqlite_where=sa.text("order_id IS NULL"),
        postgresql_where=sa.text("order_id IS NULL"),
    )
    op.create_table(
        "refunds",
        sa.Column("id", KEY, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("payment_id", KEY, nullable=False),
        sa.Column("account", KEY, nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("requested_at", sa.BigInteger(), nullable=False),
        sa.Column("settled_at", sa.BigInteger(), nullable=True),
        sa.Column("tried_at", sa.BigInteger(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("refunds_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("refunds_pk")),
    )
    op.create_index("refunds_by_order", "refunds", ["order_id"])
    op.create_index("refunds_by_payment", "refunds", ["payment_id"])
    op.create_index(
        "refunds_to_send",
        "refunds",
        ["account", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "cases",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("payment_id", KEY, nullable=True),
        sa.Column("reason", KEY, nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("opened_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("cases_order_id_fk")),
        sa.ForeignKeyConstraint(["payment_id"], ["payments.id"], name=op.f("cases_payment_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("cases_pk")),
        sa.UniqueConstraint("payment_id", name=op.f("cases_payment_id_unique")),
    )
    op.create_index("cases_by_order", "cases", ["order_id"])
    op.create_index(
        "cases_by_risk",
        "cases",
        [sa.literal_column("amount DESC"), "id"],
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_index(
        "cases_open",
        "cases",
        ["order_id", "reason"],
        unique=True,
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_table(
        "notes",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("case_id", sa.BigInteger(), nullable=True),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("notes_case_id_fk")),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("notes_order_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("notes_pk")),
    )
    op.create_index("notes_by_case", "notes", ["case_id"])
    op.create_index("notes_by_order", "notes", ["order_id"])
