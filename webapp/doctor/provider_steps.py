"""A query, a close and a refund of an operator's own payments, through the adapter that the server uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeVar

from webapp.clock import SECOND
from webapp.doctor import own_payments
from webapp.doctor import provider_words as words
from webapp.doctor.providers import means_not_found
from webapp.orders.model import Actor
from webapp.providers.protocol import (
    Answer,
    HasCheckouts,
    Money,
    NoAnswer,
    Provider,
    RefundAnswer,
    RefundState,
    State,
)
from webapp.providers.transport import recording
from webapp.runtime.services import watch_of
from webapp.settings import Settings
from webapp.store.database import Database

A = TypeVar("A", Answer, RefundAnswer, Sequence[str])
_UNKNOWN_PAYMENT = "The provider knows no such payment. Check the reference, and that this account made it."


class Result(StrEnum):
    PASSED = "passed"
    NOT_DONE = "not done"  # and the provider is not at fault
    FAILED = "FAILED"


class Outcome(NamedTuple):
    result: Result
    text: str


class _Stop(Exception):
    def __init__(self, result: Result, text: str) -> None:
        self.outcome = Outcome(result, text)


@dataclass
class ProviderSteps:
    settings: Settings
    database: Database
    actor: Actor
    account: str
    provider: Provider
    say: Callable[[str], None]
    agrees: Callable[[str], bool]

    def run(self, step: str, reference: str) -> Outcome:
        take = {"query": self._query, "close": self._close, "refund": self._refund}[step]
        try:
            self._refuse_an_orders(reference)
            return Outcome(Result.PASSED, take(reference, self._find(reference)))
        except _Stop as stop:
            return stop.outcome

    def _query(self, reference: str, found: Answer) -> str:
        return f"The provider says that {words.answer(found)}."

    def _close(self, reference: str, found: Answer) -> str:
        if found.state is not State.OPEN:
            raise _Stop(Result.NOT_DONE, f"A close needs an unpaid payment, but {words.answer(found)}.")
        self._get_leave(f"Close {reference}, so that it can never be paid?", reference)
        self.database.write(lambda tx: own_payments.note_close(tx, self.actor, self.account, reference))
        after = self._call("Close", lambda: self.provider.close(reference))
        if after.state in (State.PAID, State.PROCESSING):
            raise _Stop(Result.NOT_DONE, f"Someone began to pay it meanwhile: {words.answer(after)}.")
        if after.state is State.CLOSED:
            after = self._call("Query again", lambda: self.provider.query(reference))
        if after.state is not State.CLOSED:
            raise _Stop(Result.FAILED, f"After the close, the provider says that {words.answer(after)}.")
        return "It is closed, and a query agrees."

    def _refund(self, reference: str, found: Answer) -> str:
        with self.database.read() as tx:
            before = own_payments.refunded_before(tx, self.account, found)
        paid = before or self._untouched_money(found)
        amount = words.sum_of(paid)
        if before:
            self.say("An earlier run sent this refund. It keeps its id, so it cannot be paid twice.")
            question = f"Ask about that refund of {amount}, and send it if it never arrived?"
        else:
            question = f"Try a close, which must leave it paid, and then refund {amount} to its payer?"
        self._get_leave(question, reference, paid.transaction_id)
        if not before:
            self._try_closing_paid(reference, paid)
        self._send_refund(reference, paid)
        return (
            f"{amount} has gone back, once."
            if before
            else f"A close left it paid, and {amount} has gone back."
        )

    def _untouched_money(self, found: Answer) -> Money:
        if not (found.money and found.money.amount) or words.gone_back(found):
            needed = "A refund needs a payment that still has all its money"
            raise _Stop(Result.NOT_DONE, f"{needed}, but {words.answer(found)}.")
        with self.database.read() as tx:
            if own_payments.waits_for_an_order(tx, found.money.transaction_id):
                self.say("Orderwatch holds this as unmatched money. Be sure that it is yours, not a buyer's.")
        return found.money

    def _try_closing_paid(self, reference: str, paid: Money) -> None:
        """Closing at a deadline relies on this."""
        self.database.write(lambda tx: own_payments.note_close(tx, self.actor, self.account, reference))
        after = self._call("Close", lambda: self.provider.close(reference))
        if not after.money or after.money.amount != paid.amount or words.gone_back(after):
            told = f"A close must leave a paid payment alone, but now {words.answer(after)}"
            raise _Stop(Result.FAILED, f"{told}. No refund was sent. Do not close orders on this account.")

    def _send_refund(self, reference: str, paid: Money) -> None:
        request, amount = own_payments.refund_of(reference, paid), words.sum_of(paid)
        self.database.write(
            lambda tx: own_payments.note_refund(tx, self.actor, self.account, reference, paid)
        )
        unknown = " The money may have moved. Run this again to find out: it cannot refund twice."
        label = f"Refund {amount}, under the id {request.refund_id}"
        answer = self._call(label, lambda: self.provider.refund(request), unknown)
        if answer.state is RefundState.FAILED:
            raise _Stop(Result.FAILED, f"The provider says that {words.answer(answer)}.")
        if answer.state is RefundState.PENDING:
            wait = max(self.provider.refund_gap // SECOND, 10)
            raise _Stop(Result.NOT_DONE, f"The refund of {amount} is under way. Run this again in {wait} s.")

    def _find(self, reference: str) -> Answer:
        found = self._call("Query", lambda: self.provider.query(reference))
        if found.state is State.NOT_FOUND:
            unscanned = " Alipay knows one only once its code is scanned, or the buyer has signed in."
            is_alipay = self.settings.providers[self.account].kind == "alipay"
            raise _Stop(Result.FAILED, _UNKNOWN_PAYMENT + (unscanned if is_alipay else ""))
        self._refuse_an_orders(reference, found.replaces, found.money.transaction_id if found.money else None)
        return found

    def _get_leave(self, question: str, reference: str, *ids: str) -> None:
        self._refuse_while_watching()
        # An order may have the checkout's id, and not yet have heard of its payment.
        if isinstance(provider := self.provider, HasCheckouts) and provider.may_have_checkout(reference):
            ids += tuple(self._call("Look for its checkout page", lambda: provider.checkouts_of(reference)))
            self._refuse_an_orders(*ids)
        if not self.agrees(question):
            raise _Stop(Result.NOT_DONE, "You did not say yes, so it was only queried.")
        # The question may have stood for a long time.
        self._refuse_while_watching()
        self._refuse_an_orders(reference, *ids)

    def _refuse_while_watching(self) -> None:
        with self.database.read() as tx:
            if watch_of(self.settings).applies(tx):
                why = "This installation only watches, and closes and refunds nothing"
                raise _Stop(Result.NOT_DONE, f"{why}. The query worked.")

    def _refuse_an_orders(self, *ids: str | None) -> None:
        with self.database.read() as tx:
            owner = own_payments.owner(tx, list(self.settings.providers), list(filter(None, ids)))
        if owner:
            raise _Stop(Result.NOT_DONE, f"It belongs to {owner}. Use a payment that no order has.")

    def _call(self, label: str, call: Callable[[], A], if_unknown: str = "") -> A:
        self.say(label)
        with recording() as exchanges:
            try:
                answer: A | NoAnswer = call()
            except NoAnswer as error:
                answer = error
        for each in exchanges:
            self.say(f"  Sent {words.exchange(each)}")
        if isinstance(answer, NoAnswer) and means_not_found(answer):
            raise _Stop(Result.FAILED, _UNKNOWN_PAYMENT)
        if isinstance(answer, NoAnswer):
            self.say(f"  No usable answer: {answer}.")
            raise _Stop(Result.FAILED, f"No usable answer: {answer}.{if_unknown}")
        self.say(f"  Answer: {words.answer(answer)}.")
        return answer
