"""Finding an order from what its buyer can say."""

import itertools

import pytest
from sqlalchemy import select

from tests.api.calls import refused
from tests.support.money import pay
from webapp.orders import search
from webapp.queries import filtering, matching
from webapp.store.tables.search import filter_terms, search_terms

CUSTOMERS = {
    "王小明": ["小明", "王小明", "王", "王 小明", "小明 王"],
    "김민수": ["민수"],
    "13812345678": [
        "5678",
        "138 1234 5678",
        "138-1234-5678",
        "１３８１２３４５６７８",
        "+86 138 1234 5678",
        "138****5678",
    ],
    "+1 (415) 555-0199": ["4155550199", "555-0199", "415****0199", "(415) 555 0199", "14155550199", "0199"],
    "李雷，电话+8613900002222": ["李雷 2222", "139 0000 2222", "雷"],
    "Ian +44 7911 123456": ["07911 123456", "ian 3456"],
    "Mr John Smithson": ["John Smithson", "smithson john", "smiths", "mr smithson", "joh smi"],
    "José García": ["garcia", "GARCÍA", "jose garcia", "Jose\u0301"],
    "Soren Lukasz": ["Søren", "łukasz"],
    "Mary-Jane O'Brien <mj.obrien@example.com>": [
        *("O'Brien", "O’Brien", "obrien", "mj.obrien@example.com", "<MJ.OBrien@Example.com>", "mary jane"),
    ],
    "cus_Qx81kLmn": ["cus_Qx81", "kLmn"],
}
NUMBERS = {
    "SO20270102004217": ["4217", "004217", "SO2027", "so 2027 0102 004217"],
    "ORD-2027-000815": ["815", "000815", "2027-000815", "#ord-2027-000815", "0008"],
    "---": ["---"],
}


def found(api, **query):
    return [order["number"] for order in api.orders(**query)]


def test_each_order_is_found_by_what_its_buyer_can_say_and_no_other_is(api):
    wanted = {f"N-{chr(97 + n)}": said for n, said in enumerate(CUSTOMERS.values())}
    api.place_many([api.new_order(number=n, customer=c) for n, c in zip(wanted, CUSTOMERS, strict=True)])
    api.place_many([api.new_order(number=number) for number in NUMBERS])
    api.place(number="T-x")
    api.act("T-x", "pay", reference="4200002027010277776431")

    for number, said in (wanted | NUMBERS | {"T-x": ["6431", "7777 6431", "42000020"]}).items():
        for q in said:
            assert found(api, q=q) == [number], q
    for q in ("John García", "mithso", "小红", "2345", "138 1234 5679", "mj.obrien@example.org", "<", "*"):
        assert found(api, q=q) == [], q


def test_filters_select_exactly_their_orders_whichever_way_they_are_read(api, monkeypatch):
    stored = []
    for amount, currency, provider in itertools.product((8800, 88), ("CNY", "JPY"), ("gw", None)):
        place = api.place_with_attempt if provider else api.place
        stored.append((place(amount=amount, currency=currency, customer="Filtered Person"), provider))
    api.ok("PATCH", f"/orders/{stored[1][0]}", {"amount": 88})
    pay(api, stored[0][0])
    api.act(stored[3][0], "close")
    newest_first = [api.order(number) | {"provider": provider} for number, provider in reversed(stored)]
    times = [order["created_at"] for order in reversed(newest_first)]

    def pages(**query):
        page = api.ok("GET", "/orders", limit=3, **query)
        rest = pages(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return [order["number"] for order in page["orders"]] + rest

    choices = {"amount": 88, "currency": "CNY", "provider": "gw", "status": "pending", "to": times[6]}
    for few, size in itertools.product((10_000, 4, 1), range(len(choices) + 1)):
        monkeypatch.setattr(filtering, "FEW", few)
        for names in itertools.combinations(choices, size):
            query = {name: choices[name] for name in names}
            expected = [
                order["number"]
                for order in newest_first[2 if "to" in query else 0 :]
                if all(order[name] == value for name, value in query.items() if name != "to")
            ]
            assert pages(**query, **{"from": times[0]}) == expected, query
    assert found(api, q="filtered", amount=8800, currency="jpy") == [stored[3][0], stored[2][0]]
    assert found(api, provider="other") == found(api, currency="EUR") == []
    refused(api.call("GET", "/orders?from=yesterday"), 422, "invalid", "from")

    monkeypatch.setattr(filtering, "FEW", 10_000)
    monkeypatch.setattr(matching, "MOST_MATCHES", 2)
    assert api.ok("GET", "/orders", q="person")["truncated"]
    narrowed = api.ok("GET", "/orders", q="person", amount=8800, currency="CNY")
    assert ([each["number"] for each in narrowed["orders"]], narrowed["truncated"]) == ([stored[0][0]], False)


@pytest.mark.parametrize("whole", [False, True])
def test_a_buyer_or_a_whole_order_can_be_forgotten(api, whole):
    def terms(tx):
        return {row for table in (search_terms, filter_terms) for row in tx.execute(select(table))}

    kept = api.place(customer=f"Zoë Quill{whole} 13700004444")
    before = api.database.write(terms)
    number = api.place(customer=f"Zoë Quill{whole} 13700004444")
    api.ok("PATCH", f"/orders/{number}", {"amount": 7})
    api.act(number, "pay", reference=f"wire-{whole}-9090")
    (id,) = api.database.write(lambda tx: matching.orders_with(tx, number))[0]

    api.database.write(lambda tx: (search.forget_orders if whole else search.forget_buyers)(tx, [id]))

    assert found(api, q=f"quill{whole}") == found(api, q=f"quill{whole} 4444") == [kept]
    assert found(api, q=f"{whole}-9090", amount=7) == ([] if whole else [number])
    assert (api.database.write(terms) == before) == whole
