"""A statement's sums, against the gateway's own books."""

import re
from collections import Counter

from tests.console.desks import Desk
from tests.statements.helping import checked, noon, refund_quietly, sell


def test_the_sums_are_those_of_the_providers_books_and_of_what_we_were_told(shop):
    at, gateway = noon(3), shop.gateway
    sold = [(4990, "USD"), (1200, "USD"), (333, "USD"), (500, "JPY")]
    refunded, _, left_out, _ = (sell(shop, at, amount=n, currency=code) for n, code in sold)
    refund_quietly(gateway, refunded, 1000, at)
    shop.notify(refunded)
    sell(shop, at, told=False, amount=70, currency="JPY")
    books = Counter()
    for _, payment, refund_id, amount in gateway.movements():
        books[payment.currency, "refunds" if refund_id else "payments"] += amount
    told = books - Counter({("JPY", "payments"): 70})
    true = gateway.statement(at.date()).decode()

    def sums(file):
        statement = checked(shop, file.encode(), at.date())
        found = {
            (it["currency"], kind): it[kind] for it in statement["sums"] for kind in ("payments", "refunds")
        }
        assert all(it["difference"] == it["theirs"] - it["ours"] for it in found.values())
        sides = [Counter({key: it[side] for key, it in found.items()}) for side in ("theirs", "ours")]
        rows = re.findall(r'data-sum="([^"]+)">(.*?)</tr>', desk.read(f"/statements/{statement['id']}"), re.S)
        return sides, {name: re.findall(r'data-label="[^"]+">([^<]+)', row) for name, row in rows}

    desk = Desk(shop)
    sides, page = sums(true)
    assert sides == [books, told]
    assert page["JPY payments"] == ["¥570", "¥500", "¥70", "¥0"]  # the provider confirmed it
    assert page["USD net"] == ["$55.23", "$55.23", "$0.00", "$0.00"]

    kept = (line for line in true.splitlines(keepends=True) if f",{left_out}," not in line)
    sides, page = sums("".join(kept).replace(",12.00,", ",12.50,"))
    assert sides == [books - Counter({("USD", "payments"): 333 - 50}), books]
    assert page["USD payments"] == ["$62.40", "$65.23", "-$2.83", "-$2.83"]
