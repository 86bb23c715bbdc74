"""Whatever is posted as a callback, only BadCallback escapes, and what is accepted can be stored."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from webapp.providers.protocol import BadCallback, RefundNotice, State

seeded = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

any_text = st.text(st.characters(exclude_categories=()), max_size=20)
edges = st.sampled_from(
    ["", "\x00", "\ud800", "é", "nan", "1e400", "-1", "9" * 5000, "t=,v1=é", "v1,é", "0.00"]
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text | edges,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_text, inner, max_size=2),
    max_leaves=3,
)
FIELDS = {
    "gateway": ["reference", "state", "amount", "currency", "transaction_id", "paid_at"],
    "wechat": ["mchid", "appid", "out_trade_no", "trade_state", "transaction_id", "success_time", "amount"],
    "alipay": [
        "out_trade_no",
        "trade_no",
        "trade_status",
        "total_amount",
        "refund_fee",
        "gmt_payment",
        "charset",
    ],
    "stripe": [
        "id",
        "status",
        "payment_status",
        "amount",
        "amount_total",
        "currency",
        "payment_intent",
        "metadata",
    ],
}


def assert_storable(news):
    for item in news:
        if isinstance(item, RefundNotice):
            names, amount = [item.transaction_id, item.refund_id], item.amount
        else:
            assert (item.money is not None) == (item.state is State.PAID)
            names = [item.reference, item.money.transaction_id] if item.money else [item.reference]
            amount = item.money.amount if item.money else 0
        assert type(amount) is int
        assert 0 <= amount < 2**63
        assert all(name and b"\x00" not in name.encode() for name in names)


def test_damaged_bytes_and_headers_are_refused_or_change_nothing(fake, provider):
    headers, body = fake.callback(fake.paid())
    truth = provider.read_callback(headers, body)

    @seeded
    @given(
        st.dictionaries(st.sampled_from(sorted(headers)), any_text | edges, max_size=2),
        st.integers(0, 1000),
        st.integers(0, 5),
        st.binary(max_size=20),
    )
    def check(new_headers, position, cut, inserted):
        at = len(body) * position // 1000
        with suppress(BadCallback):
            assert (
                provider.read_callback(headers | new_headers, body[:at] + inserted + body[at + cut :])
                == truth
            )

    check()


def test_well_signed_fields_of_any_value_are_refused_or_storable(kind, fake, provider):
    reference = fake.paid()
    values = st.text(max_size=20) | edges.filter(str.isascii) if kind == "alipay" else any_json

    @seeded
    @given(st.dictionaries(st.sampled_from(FIELDS[kind]), values, min_size=1, max_size=2), st.data())
    def check(changes, data):
        fake.changes = changes
        callback = fake.callback(reference)
        if kind == "stripe":
            event_type, status = data.draw(
                st.sampled_from(
                    [
                        ("payment_intent.x", "succeeded"),
                        ("checkout.session.x", "complete"),
                        ("refund.x", "failed"),
                    ]
                )
            )
            extra = {"status": status, "payment_status": "paid", "amount_total": 5, "payment_intent": "pi_1"}
            callback = fake.event(event_type, fake.intent(reference) | extra | changes)
        with suppress(BadCallback):
            assert_storable(provider.read_callback(*callback))

    check()


@pytest.mark.parametrize("kind", ["gateway", "wechat", "stripe"])
def test_a_well_signed_body_of_any_shape_is_refused(fake, provider):
    @seeded
    @given(
        st.binary(max_size=40) | any_json.map(lambda value: json.dumps(value).encode()) | st.just(b"[" * 9999)
    )
    def check(body):
        with pytest.raises(BadCallback):
            provider.read_callback(*fake.signed(body))

    check()
