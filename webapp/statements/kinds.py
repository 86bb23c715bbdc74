"""How each kind of account gets its statements."""

from collections.abc import Callable
from typing import Any, NamedTuple

from webapp.clock import HOUR, Duration
from webapp.providers.statements.alipay import AlipayStatements
from webapp.providers.statements.protocol import Source
from webapp.providers.statements.wechat import WeChatStatements
from webapp.runtime.services import Services
from webapp.statements.files import stripe
from webapp.statements.files.alipay import AlipayBill
from webapp.statements.files.gateway import GatewayCsv
from webapp.statements.files.layout import Layout
from webapp.statements.files.wechat import WeChatBill
from webapp.statements.matching import Matcher
from webapp.statements.model import Statement
from webapp.store.database import Transaction


class Kind(NamedTuple):
    layout: type[Layout[Any]]
    source: Callable[[Any], Source] | None = None  # none where statements can only be uploaded
    ready_after: Duration = 0  # the end of the day
    gives_our_refund_ids: bool = False  # in its files


KINDS = {
    "gateway": Kind(GatewayCsv),
    "wechat": Kind(WeChatBill, WeChatStatements, 10 * HOUR, gives_our_refund_ids=True),
    "alipay": Kind(AlipayBill, AlipayStatements, 10 * HOUR, gives_our_refund_ids=True),
    "stripe": Kind(stripe.StripeExport, stripe.connect, HOUR),
}


def kind_of(services: Services, account: str) -> Kind:
    return KINDS[services.settings.providers[account].kind]


def matcher(services: Services, tx: Transaction, statement: Statement) -> Matcher:
    return Matcher(
        tx, statement, gives_our_refund_ids=kind_of(services, statement.account).gives_our_refund_ids
    )
