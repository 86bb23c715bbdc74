"""Orders that live real lives and are then moved back in time, and a report worked out the plain way."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import select, update

from webapp.clock import DAY, MINUTE, SECOND, from_datetime, to_datetime
from webapp.reports import counting
from webapp.store.tables.orders import cases, orders, payments

# New York's clocks went back on 2 November 2025, and Lord Howe's forward by half an hour on 5 October.
AUTUMN = from_datetime(datetime(2025, 11, 2, 6, tzinfo=UTC))
MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120, 240, 480, 720, 1440, 2880, 4320, 10_080)
FATES = ("timed_out",) * 6 + ("paid", "paid", "paid", "cancelled", "unpaid")


@dataclass
class Life:
    number: str
    fate: str
    amount: int
    currency: str
    items: list
    provider: str | None
    created_at: int
    took: int  # seconds until it was paid
    timeout: int = 1800


def live(shop, count, around=AUTUMN, days=40):
    seeded, lives = random.Random(1), []
    for n in range(count):
        fate = "rescued" if n < 3 else seeded.choice(FATES)
        skus = seeded.sample(["TEA-JASMINE-250", "=MUG", "0042", "KETTLE-STEEL"], seeded.randrange(3))
        reach = seeded.choice([1, days]) * DAY
        at = around + seeded.randrange(-reach, reach)
        life = Life(
            f"R{n}",
            fate,
            seeded.randrange(100, 90_000),
            seeded.choice(["USD", "USD", "JPY"]),
            [{"sku": sku, "quantity": seeded.randint(1, 3)} for sku in skus],
            "gw" if fate == "rescued" or n % 9 == 0 else None,
            at - at % (15 * MINUTE) if n % 2 else at,  # some fall exactly on a boundary
            seeded.choice([0, 59, 60, 61, 200, 300, 700, 1500]),
        )
        lives.append(life)
    for sku in {item["sku"] for life in lives for item in life.items}:
        shop.set_stock(sku, 10_000)
    shop.place_many([_draft(shop, life) for life in lives])
    for life in lives:
        if life.fate == "paid":
            shop.act(life.number, "pay", reference=f"wire-{life.number}")
        elif life.fate == "cancelled":
            shop.call("POST", f"/orders/{life.number}/close", {})
    for life in lives:
        status = {"rescued": "paid", "paid": "paid", "unpaid": "pending"}.get(life.fate, "closed")
        shop.until(life.number, status=status)
    shop.database.write(lambda tx: [_move_back(tx, life) for life in lives])
    return lives


def _draft(shop, life):
    draft = {name: getattr(life, name) for name in ("number", "amount", "currency", "items")}
    if life.provider:
        shop.gateway.open(life.number, life.amount, life.currency)
        draft["payment"] = {"provider": life.provider}
    if life.fate == "rescued":
        shop.gateway.pay(life.number)
    return draft | {"timeout_seconds": 1 if life.fate in ("timed_out", "rescued") else 3600}


def _move_back(tx, life):
    times = {"created_at": life.created_at}
    if life.fate != "unpaid":
        times["deadline"] = life.created_at + life.timeout * SECOND
    id = tx.execute(update(orders).where(orders.c.number == life.number).values(times).returning(orders.c.id))
    its = payments.c.order_id == id.scalar_one()
    tx.execute(update(payments).where(its).values(paid_at=life.created_at + life.took * SECOND))


def count_everything(shop):
    while counting.count_a_slice(shop.database, shop.services.feed.horizon(5), 37):
        pass


def stored_cases(shop):
    with shop.database.read() as tx:
        return tx.execute(select(*cases.c["reason", "opened_at", "ended_at"])).all()


def expected(lives, known_cases, start, end, zone):
    lives = [it for it in lives if start <= it.created_at < end]
    lost = [it for it in lives if it.fate == "timed_out"]
    paid = [it for it in lives if it.fate in ("paid", "rescued")]
    opened = Counter(reason for reason, at, _ in known_cases if start <= at < end)
    ended = [(reason, (to - at) // SECOND) for reason, at, to in known_cases if to and start <= to < end]
    took = _grouped(ended, lambda it: it[0])
    skus = _grouped([(it, item) for it in lost for item in it.items], lambda x: (x[0].currency, x[1]["sku"]))
    days = _grouped(lost, lambda it: (str(to_datetime(it.created_at).astimezone(zone).date()), it.currency))
    return {
        "complete": True,
        "totals": [_total(its) for its in _grouped(lives, lambda it: it.currency).values()],
        "providers": [
            _total(its) | {"provider": its[0].provider}
            for its in _grouped(lives, lambda it: (it.currency, it.provider or "")).values()
        ],
        "days": [
            {"day": day, "currency": code, **_sum("timed_out", its)} for (day, code), its in days.items()
        ],
        "skus": sorted(
            (
                {
                    "sku": sku,
                    "currency": code,
                    "timed_out": len(its),
                    "units": sum(item["quantity"] for _, item in its),
                    "orders_amount": sum(it.amount for it, _ in its),
                }
                for (code, sku), its in skus.items()
            ),
            key=lambda it: (it["currency"], -it["orders_amount"], it["sku"]),
        ),
        "time_to_pay": [
            {"currency": code, "within_seconds": step, **_sum("paid", its)}
            for (code, step), its in _grouped(paid, lambda it: (it.currency, _step(it.took))).items()
        ],
        "shorter_timeouts": [
            row for its in _grouped(paid, lambda it: it.currency).values() for row in _cut(its)
        ],
        "cases": [
            {
                "reason": reason,
                "opened": opened[reason],
                "ended": len(its := took.get(reason, [])),
                "mean_seconds": sum(seconds for _, seconds in its) // len(its) if its else None,
            }
            for reason in sorted({*opened, *took})
        ],
        "case_times": [
            {"within_seconds": step, "ended": len(its)}
            for step, its in _grouped(ended, lambda it: _step(it[1])).items()
        ],
    }


def _grouped(things, key):
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return dict(sorted(groups.items()))


def _step(seconds):
    return next(60 * minutes for minutes in MINUTES if seconds <= 60 * minutes)


def _sum(name, lives):
    return {name: len(lives), f"{name}_amount": sum(it.amount for it in lives)}


def _total(lives):
    def that_were(*fates):
        return [it for it in lives if it.fate in fates]

    return {
        "currency": lives[0].currency,
        **_sum("created", lives),
        **_sum("paid", that_were("paid", "rescued")),
        **_sum("timed_out", that_were("timed_out")),
        **_sum("rescued", that_were("rescued")),
        "cancelled": len(that_were("cancelled")),
        "unpaid": len(that_were("unpaid")),
    }


def _cut(paid):
    for seconds in (60 * minutes for minutes in MINUTES):
        if longer := [it for it in paid if it.timeout > seconds]:
            later = [it for it in longer if it.took > seconds]
            yield {"currency": paid[0].currency, "timeout_seconds": seconds, **_sum("lost", later)}
            if not later:
                return
