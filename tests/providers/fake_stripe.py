import hmac
import json
import secrets
import time
from urllib.parse import parse_qsl

from tests.providers.fake_base import JSON, Fake

STATES = {"open": "requires_payment_method", "paid": "succeeded", "closed": "canceled"}
REFUNDS_PER_PAGE = 2


def error(status, code, kind="invalid_request_error"):
    return status, JSON, json.dumps({"error": {"type": kind, "code": code}}).encode()


def found(content):
    return 200, JSON, json.dumps(content).encode()


class FakeStripe(Fake):
    """Serves a reference that starts with cs_ as a Checkout Session, with an intent of its own."""

    api_key = "sk_test_fake0123456789"

    def __init__(self):
        super().__init__()
        self.idempotent_replies = {}  # clear it, and a day has passed
        self.refund_metadata = {}
        self.charges = {}  # by reference: the status of a manual-capture intent's latest charge
        self.disputes = {}  # by reference
        self.extras = {}  # by reference: further fields of its session, or else its intent

    def settings(self, **changes):
        return {
            "kind": "stripe",
            "url": self.url,
            "secret": self.api_key,
            "webhook_secret": self.secret,
            **changes,
        }

    def wrong_credentials(self):
        return {"secret": "sk_test_stranger"}

    def new_reference(self, prefix="pi"):
        return f"{prefix}_{secrets.token_hex(12)}"

    def open(self, reference, amount, currency):
        payment = super().open(reference, amount, currency)
        payment.transaction_id = "pi_" + reference[3:]
        return payment

    def set_state(self, reference, state):
        super().set_state(reference, state)
        if state == "requires_capture":
            self.charges[reference] = "succeeded"

    def callback(self, reference):
        if reference.startswith("cs_"):
            return self.event("checkout.session.completed", self._session(reference))
        return self.event("payment_intent.succeeded", self.intent(reference))

    def event(self, event_type, content, **fields):
        event = {"id": "evt_1", "type": event_type, "livemode": False, "data": {"object": content}, **fields}
        return self.signed(json.dumps(event, indent=2).encode())

    def signed(self, body, age=0):
        timestamp = int(time.time() - age)
        digest = hmac.new(self.secret.encode(), b"%d.%s" % (timestamp, body), "sha256").hexdigest()
        return {"content-type": "application/json", "stripe-signature": f"t={timestamp},v1={digest}"}, body

    def intent(self, reference, expand=False):
        payment = self.payments[reference]
        charge = {"id": "ch_1", "amount": payment.amount, "amount_refunded": payment.refunded}
        charge["status"] = self.charges.get(reference, "succeeded" if payment.state == "paid" else None)
        charge["disputed"] = reference in self.disputes
        return {
            "id": payment.transaction_id,
            "object": "payment_intent",
            "status": STATES.get(payment.state, payment.state),
            "amount": payment.amount,
            "amount_capturable": payment.amount if payment.state == "requires_capture" else 0,
            "amount_received": payment.amount if payment.state == "paid" else 0,
            "currency": payment.currency.lower(),
            "capture_method": "manual" if reference in self.charges else "automatic_async",
            "latest_charge": charge["status"] and (charge if expand else charge["id"]),
        } | ({} if reference.startswith("cs_") else self.extras.get(reference, {}) | self.changes)

    def dispute(self, reference, status):
        """Open or move on the payment's dispute, and return the event that says so."""
        payment = self.payments[reference]
        event = "updated" if reference in self.disputes else "created"
        self.disputes[reference] = {
            "id": f"du_{reference[3:]}",
            "object": "dispute",
            "status": status,
            "reason": "fraudulent",
            "amount": payment.amount,
            "currency": payment.currency.lower(),
            "payment_intent": payment.transaction_id,
        }
        event = "closed" if status in ("won", "lost") else event
        return self.event(f"charge.dispute.{event}", self.disputes[reference])

    def refund_object(self, refund_id):
        refund = self.refunds[refund_id]
        payment = self.payments[refund.reference]
        return {
            "id": refund_id,
            "object": "refund",
            "status": refund.state,
            "amount": refund.amount,
            "currency": payment.currency.lower(),
            "payment_intent": payment.transaction_id,
            "metadata": self.refund_metadata.get(refund_id, {}),
        }

    def _session(self, reference, expand=""):
        payment = self.payments[reference]
        status = {"open": "open", "closed": "expired"}.get(payment.state, "complete")
        intent = (
            self.intent(reference, expand.endswith(".latest_charge")) if expand else payment.transaction_id
        )
        return (
            {
                "id": reference,
                "object": "checkout.session",
                "status": status,
                "payment_status": "paid" if payment.state == "paid" else "unpaid",
                "amount_subtotal": payment.amount,
                "amount_total": payment.amount,
                "currency": payment.currency.lower(),
                "payment_intent": intent if status == "complete" else None,
            }
            | self.extras.get(reference, {})
            | self.changes
        )

    def _respond(self, environ, body):
        if environ.get("HTTP_AUTHORIZATION") != f"Bearer {self.api_key}":
            self.bad_signatures += 1
            return error(401, None)
        form = dict(parse_qsl(environ["QUERY_STRING"]) + parse_qsl(body.decode()))
        match environ["REQUEST_METHOD"], *environ["PATH_INFO"].split("/")[2:]:
            case "GET", "payment_intents", intent_id:
                return self._on_intent("/query", intent_id, form)
            case "POST", "payment_intents", intent_id, "cancel":
                return self._on_intent("/close", intent_id, form)
            case "GET", "checkout", "sessions", reference:
                return self._on_session("/query", reference, form)
            case "POST", "checkout", "sessions", reference, "expire":
                return self._on_session("/close", reference, form)
            case "GET", "checkout", "sessions":
                reference = self._reference_of(form["payment_intent"])
                sessions = [self._session(reference)] if reference.startswith("cs_") else []
                return found({"object": "list", "data": sessions, "has_more": False})
            case "GET", "refunds":
                return self._on_list(form)
            case "GET", "disputes":
                dispute = self.disputes[self._reference_of(form["payment_intent"])]
                return found({"object": "list", "data": [dispute], "has_more": False})
            case "POST", "refunds":
                key = environ["HTTP_IDEMPOTENCY_KEY"]
                if key not in self.idempotent_replies:
                    self.idempotent_replies[key] = self._on_refund(form)
                return self.idempotent_replies[key]
        return 404, {}, b"no such call"

    def _on_intent(self, call, intent_id, form):
        reference = self._reference_of(intent_id)
        self._begin(call, reference)
        if not reference:
            return error(404, "resource_missing")
        if call == "/close" and self.payments[reference].state == "requires_capture":
            self.set_state(reference, "canceled")
        elif call == "/close" and not self._close(reference):
            return error(400, "payment_intent_unexpected_state")
        return found(self.intent(reference, expand=form.get("expand[0]") == "latest_charge"))

    def _on_session(self, call, reference, form):
        self._begin(call, reference)
        if reference not in self.payments:
            return error(404, "resource_missing")
        if call == "/close" and not self._close(reference):
            return error(400, None)
        return found(self._session(reference, form.get("expand[0]", "")))

    def _on_refund(self, form):
        reference, refund_id = self._reference_of(form["payment_intent"]), f"re_{secrets.token_hex(12)}"
        self._begin("/refund", reference)
        if not self._new_refund(reference, refund_id, int(form["amount"]), self.payments[reference].currency):
            return error(400, "charge_already_refunded")
        self.refund_metadata[refund_id] = {k[9:-1]: v for k, v in form.items() if k.startswith("metadata[")}
        return found(self.refund_object(refund_id))

    def _on_list(self, form):
        reference = self._reference_of(form["payment_intent"])
        self._begin("/refund-query", reference)
        ids = [key for key, refund in reversed(self.refunds.items()) if refund.reference == reference]
        ids = ids[ids.index(form["starting_after"]) + 1 :] if "starting_after" in form else ids
        page = [self.refund_object(refund_id) for refund_id in ids[:REFUNDS_PER_PAGE]]
        return found({"object": "list", "data": page, "has_more": len(ids) > REFUNDS_PER_PAGE})
