"""What alerts say, in a language of the console's catalog."""

import gettext
import math
import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from webapp.alerts.channels import Message
from webapp.alerts.open_cases import OpenCases
from webapp.clock import MINUTE, SECOND, Duration
from webapp.currencies import decimals
from webapp.orders.reasons import REASONS
from webapp.queries.backlog import Backlog
from webapp.webhooks.endpoints import Endpoint

Language = Literal["en", "zh_Hans"]

_CATALOGS = Path(__file__).parents[1] / "console" / "translations"
# What some chat service reads as a mention, markup or a link.
_ACTIVE = re.compile(r"[@<>\[\]{}*_~`|\\&!]|#(?!\d)|[.:](?=\S)")
_FULL_WIDTH = 0xFEE0
SHOP_KEY = "shop"


class Trouble(NamedTuple):
    """Announced once when it begins, and once when it is over."""

    key: str
    title: str
    body: str
    all_clear: str
    part_of: str | None = None  # the key of a trouble whose alert makes this one needless


def read_language(given: object) -> str:
    """As people write it: `EN`, `en-US`, `zh`, `zh_CN`, `zh-Hans`."""
    tag = str(given).strip().lower().replace("_", "-")
    if re.fullmatch(r"zh(-hans)?(-cn|-sg)?", tag):
        return "zh_Hans"
    return "en" if re.fullmatch(r"en(-[a-z]{2})?", tag) else tag


def inert(text: str) -> str:
    """With full-width twins for the active characters, since no one escape suits every service."""
    return _ACTIVE.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), " ".join(text.split()))


def provider_key(account: str) -> str:
    return f"provider:{account}"


def backlog_key(account: str | None) -> str:
    return f"backlog:{account or ''}"


class Wording:
    def __init__(self, language: Language, public_url: str | None = None) -> None:
        self._public_url = public_url
        self._catalog = gettext.translation("messages", _CATALOGS, [language], fallback=language == "en")

    def provider_down(self, account: str, error: str) -> Trouble:
        _, values = self._catalog.gettext, {"account": account, "error": inert(error)}
        return Trouble(
            provider_key(account),
            _("Payment provider %(account)s is down") % values,
            _("Its orders stay open until it answers. Last error: %(error)s") % values,
            _("Payment provider %(account)s is back") % values,
        )

    def shop_down(self, error: str) -> Trouble:
        _, values = self._catalog.gettext, {"error": inert(error)}
        return Trouble(
            SHOP_KEY,
            _("Shop not answering"),
            _("Its orders stay open until it answers. Last error: %(error)s") % values,
            _("The shop is answering again"),
        )

    def closing_behind(self, lag: Duration) -> Trouble:
        _ = self._catalog.gettext
        body = _("The most overdue order has waited %(seconds)s s to be closed.") % {"seconds": lag // SECOND}
        return Trouble("closing", _("Closing is falling behind"), body, _("Closing is no longer behind"))

    def backlog(self, backlog: Backlog) -> Trouble:
        _ = self._catalog.gettext
        values = {
            "name": backlog.account or _("the shop"),
            "count": f"{backlog.orders:,}",
            "minutes": math.ceil(backlog.remaining / MINUTE),
            "setting": backlog.setting,
            "value": backlog.value_text,
        }
        sentences = (
            _("Orders waiting their turn at %(name)s: %(count)s."),
            _("They hold their stock, and should all be done in about %(minutes)s min."),
            _("The setting %(setting)s allows %(value)s calls a second.")
            if backlog.limit == "rate"
            else _("Answers are slow, and the setting %(setting)s allows %(value)s calls at once."),
            _("Raise it if %(name)s can take more."),
        )
        return Trouble(
            backlog_key(backlog.account),
            _("Orders are queueing for %(name)s") % values,
            " ".join(sentences) % values,
            _("Orders no longer queue for %(name)s") % values,
        )

    def clock_stepped(self, step: Duration) -> Trouble:
        _ = self._catalog.gettext
        ahead, back = _("The clock jumped %(seconds)s s ahead"), _("The clock jumped %(seconds)s s back")
        return Trouble(
            "clock:ahead" if step > 0 else "clock:back",
            (ahead if step > 0 else back) % {"seconds": abs(round(step / SECOND))},
            _("No timer closes an order for a minute. If the database's time is wrong, pause closing."),
            _("The wait after the clock's jump is over"),
        )

    def statement_missing(self, account: str, days: Sequence[date], error: str) -> Trouble:
        _ = self._catalog.gettext
        values = {"account": account, "day": days[0], "count": len(days), "error": inert(error)}
        return Trouble(
            f"statement:{account}",
            _("The statement of %(account)s for %(day)s has not come") % values,
            _("Days missing: %(count)s. We keep trying, or you can upload it. Last error: %(error)s")
            % values,
            _("No statement of %(account)s is missing any more") % values,
        )

    def statement_differs(self, account: str, day: str, booked: int, left: int) -> Trouble:
        _, values = self._catalog.gettext, {"account": account, "day": day, "booked": booked, "left": left}
        return Trouble(
            f"statement:{account}:{day}",
            _("The statement of %(account)s for %(day)s differs from our books") % values,
            _("Found and booked: %(booked)s. Still unexplained: %(left)s. See the Statements page.") % values,
            _("The statement of %(account)s for %(day)s is explained") % values,
        )

    def endpoint_failing(self, endpoint: Endpoint) -> Trouble:
        _ = self._catalog.gettext
        values = {
            "id": endpoint.id,
            "origin": inert(endpoint.name) if endpoint.name else endpoint.origin,
            "error": inert(endpoint.last_error or ""),
        }
        disabled, failing = _("Webhook endpoint %(id)s is disabled"), _("Webhook endpoint %(id)s is failing")
        return Trouble(
            f"endpoint:{endpoint.id}",
            (disabled if endpoint.disabled_at else failing) % values,
            _("Events for %(origin)s are being kept. Last error: %(error)s") % values,
            _("Webhook endpoint %(id)s is no longer failing") % values,
            SHOP_KEY if endpoint.asks and not endpoint.disabled_at else None,
        )

    def all_clear(self, title: str) -> Message:
        return Message(title, self._catalog.gettext("Nothing needs doing."), is_good_news=True)

    def digest(self, cases: OpenCases) -> Message:
        total = cases.by_reason.total()
        title = self._catalog.ngettext("%(count)s case opened", "%(count)s cases opened", total)
        return self._about(cases, title % {"count": total}, "/stuck")

    def reminder(self, cases: OpenCases) -> Message:
        total = cases.by_reason.total()
        title = self._catalog.ngettext(
            "%(count)s case still has no owner", "%(count)s cases still have no owner", total
        )
        return self._about(cases, title % {"count": total}, "/stuck?unowned=true")

    def signed(self, message: Message) -> Message:
        """Some chat robots take only messages with a keyword, so every one has the same word."""
        link = f" {self._public_url}{message.page}" if self._public_url else ""
        return message._replace(body=f"{message.body}\nOrderwatch{link}")

    def _about(self, cases: OpenCases, title: str, page: str) -> Message:
        _ = self._catalog.gettext
        lines = [
            _("%(reason)s: %(count)s") % {"reason": _(REASONS[reason].title), "count": count}
            for reason, count in sorted(cases.by_reason.items())
        ]
        sums = ", ".join(self._money(amount, currency) for currency, amount in sorted(cases.sums.items()))
        lines.append(_("At risk: %(sums)s") % {"sums": sums})
        if cases.numbers:
            more = ", …" if cases.by_reason.total() > len(cases.numbers) else ""
            lines.append(_("Orders: %(numbers)s") % {"numbers": ", ".join(map(inert, cases.numbers)) + more})
        return Message(title, "\n".join([*lines, _("See the Stuck page.")]), page=page)

    def _money(self, amount: int, currency: str) -> str:
        places = decimals(currency)
        return f"{Decimal(amount).scaleb(-places):,.{places}f} {inert(currency)}"
