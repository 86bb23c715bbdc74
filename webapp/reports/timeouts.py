"""The report on timeouts, as the API, the page and the CSV files all give it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from webapp.clock import Instant
from webapp.reports import adding
from webapp.reports.counting import Totals
from webapp.reports.entries import LONGER, STEPS, Kind
from webapp.store.database import Database

OUTCOMES = (Kind.PAID, Kind.RESCUED, Kind.TIMED_OUT, Kind.CANCELLED, Kind.UNPAID)
Row = tuple[str, str, int, int, int]  # currency, name, times, amount, units


class ReportTotal(TypedDict):
    """Orders created in the range, as they stand now. The rescued are among the paid."""

    currency: str
    created: int
    created_amount: int
    paid: int
    paid_amount: int
    timed_out: int
    timed_out_amount: int
    rescued: int
    rescued_amount: int
    cancelled: int
    unpaid: int


class ReportProvider(ReportTotal):
    """By the account of an order's last payment, or else of its last attempt. Null if it has neither."""

    provider: str | None


class ReportDay(TypedDict):
    """By the day on which the orders were created. A day without a timeout is left out."""

    day: str
    currency: str
    timed_out: int
    timed_out_amount: int


class ReportSku(TypedDict):
    """Items have no prices. `orders_amount` is the whole of each order that held the SKU, so rows overlap."""

    sku: str
    currency: str
    timed_out: int
    units: int
    orders_amount: int


class ReportPayTime(TypedDict):
    """Paid orders that took longer than the step before, and at most this long. Null is over a week."""

    currency: str
    within_seconds: int | None
    paid: int
    paid_amount: int


class ReportShorterTimeout(TypedDict):
    """Orders with a longer timeout than this, which were paid only after this time."""

    currency: str
    timeout_seconds: int
    lost: int
    lost_amount: int


class ReportCases(TypedDict):
    """Cases opened in the range, and cases ended in it. The mean is of those ended."""

    reason: str
    opened: int
    ended: int
    mean_seconds: int | None


class ReportCaseTime(TypedDict):
    """Cases that took longer than the step before, and at most this long. Null is over a week."""

    within_seconds: int | None
    ended: int


class TimeoutReport(TypedDict):
    """`complete` is false while stored orders are still being counted, as after an upgrade."""

    complete: bool
    totals: list[ReportTotal]
    days: list[ReportDay]
    providers: list[ReportProvider]
    skus: list[ReportSku]
    time_to_pay: list[ReportPayTime]
    shorter_timeouts: list[ReportShorterTimeout]
    cases: list[ReportCases]
    case_times: list[ReportCaseTime]


def report(database: Database, start: Instant | None, end: Instant | None, zone: ZoneInfo) -> TimeoutReport:
    with database.read() as tx:
        added = adding.add_up(tx, start or 0, adding.NO_END if end is None else end, zone)
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for (kind, currency, name), (times, amount, units) in added.by_name.items():
        if times:
            rows[kind].append((currency, name, times, amount, units))
    accounts = sorted({row[:2] for kind in OUTCOMES for row in rows[kind]})
    currencies = sorted({currency for currency, _ in accounts})
    return {
        "complete": added.complete,
        "totals": [_total(rows, currency) for currency in currencies],
        "days": [
            {"day": str(day), "currency": currency, "timed_out": times, "timed_out_amount": amount}
            for (day, currency), (times, amount, _) in sorted(added.lost_by_day.items())
            if times
        ],
        "providers": [{"provider": name or None, **_total(rows, code, name)} for code, name in accounts],
        "skus": [
            {"sku": sku, "currency": currency, "timed_out": times, "units": units, "orders_amount": amount}
            for currency, sku, times, amount, units in sorted(rows[Kind.SKU], key=_largest_first)
        ],
        "time_to_pay": _time_to_pay(rows[Kind.PAY_TIME]),
        "shorter_timeouts": [it for code in currencies for it in _shorter(rows[Kind.PAY_TIME], code)],
        "cases": list(_cases(rows[Kind.OPENED], rows[Kind.ENDED])),
        "case_times": _case_times(rows[Kind.ENDED]),
    }


def _largest_first(row: Row) -> tuple[str, int, str]:
    currency, name, _, amount, _ = row
    return currency, -amount, name


def _total(rows: dict[str, list[Row]], currency: str, provider: str | None = None) -> ReportTotal:
    def of(*kinds: Kind) -> tuple[int, int]:
        its = [
            row for kind in kinds for row in rows[kind] if row[0] == currency and provider in (None, row[1])
        ]
        return sum(row[2] for row in its), sum(row[3] for row in its)

    created, paid = of(*OUTCOMES), of(Kind.PAID, Kind.RESCUED)
    timed_out, rescued = of(Kind.TIMED_OUT), of(Kind.RESCUED)
    return {
        "currency": currency,
        "created": created[0],
        "created_amount": created[1],
        "paid": paid[0],
        "paid_amount": paid[1],
        "timed_out": timed_out[0],
        "timed_out_amount": timed_out[1],
        "rescued": rescued[0],
        "rescued_amount": rescued[1],
        "cancelled": of(Kind.CANCELLED)[0],
        "unpaid": of(Kind.UNPAID)[0],
    }


def _bound(step: int) -> int | None:
    return None if step == LONGER else step


def _time_to_pay(rows: Iterable[Row]) -> list[ReportPayTime]:
    steps = Totals()
    for currency, name, *total in rows:
        steps.add((currency, int(name.partition("/")[0])), *total)
    return [
        {"currency": currency, "within_seconds": _bound(step), "paid": times, "paid_amount": amount}
        for (currency, step), (times, amount, _) in sorted(steps.items())
    ]


def _shorter(rows: Iterable[Row], currency: str) -> Iterator[ReportShorterTimeout]:
    paid = [
        (*map(int, name.split("/")), times, amount) for its, name, times, amount, _ in rows if its == currency
    ]
    longest = max((allowed for _, allowed, _, _ in paid), default=0)
    for step in STEPS:
        if step < longest:
            lost = [(times, amount) for took, allowed, times, amount in paid if step < min(took, allowed)]
            count, value = sum(times for times, _ in lost), sum(amount for _, amount in lost)
            yield {"currency": currency, "timeout_seconds": step, "lost": count, "lost_amount": value}
            if not count:  # nor would any longer one
                return


def _cases(opened: Iterable[Row], ended: Iterable[Row]) -> Iterator[ReportCases]:
    begun, over = {reason: times for _, reason, times, _, _ in opened}, Totals()
    for _, name, *total in ended:
        over.add(name.partition("/")[0], *total)
    for reason in sorted({*begun, *over}):
        times, _, seconds = over[reason]
        mean = seconds // times if times else None
        yield {"reason": reason, "opened": begun.get(reason, 0), "ended": times, "mean_seconds": mean}


def _case_times(ended: Iterable[Row]) -> list[ReportCaseTime]:
    steps = Totals()
    for _, name, *total in ended:
        steps.add(int(name.partition("/")[2]), *total)
    return [{"within_seconds": _bound(step), "ended": total[0]} for step, total in sorted(steps.items())]
