import hmac
import secrets
import time
from base64 import b64decode, b64encode
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from pydantic import TypeAdapter

from webapp.demo.gateway import SimulatedGateway
from webapp.providers.accounts import AccountSettings, connect
from webapp.providers.protocol import RefundRequest

ACCOUNT = TypeAdapter(AccountSettings)
JSON = {"Content-Type": "application/json"}


def new_secret():
    return "whsec_" + b64encode(secrets.token_bytes(24)).decode()


class KeyPair:
    def __init__(self, bits=2048):
        self.key = rsa.generate_private_key(65537, bits)
        self.private = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        self.public = (
            self.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
        )

    def sign(self, message):
        return b64encode(self.key.sign(message, padding.PKCS1v15(), hashes.SHA256())).decode()

    def signed(self, message, signature):
        try:
            self.key.public_key().verify(b64decode(signature), message, padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            return False
        return True


@cache
def key_pair(owner):
    return KeyPair()


class Fake(SimulatedGateway):
    def __init__(self):
        super().__init__(new_secret())
        self.changes = {}  # fields that replace the true ones in every message about a payment

    def new_reference(self):
        return f"order_{secrets.token_hex(8)}"

    def environment(self, account, **changes):
        prefix = f"ORDERWATCH_PROVIDERS__{account.upper()}__"
        return {prefix + name.upper(): str(value) for name, value in self.settings(**changes).items()}

    def provider(self, **changes):
        return connect(ACCOUNT.validate_python(self.settings(**{"timeout_seconds": 10} | changes)))

    def opened(self, amount=1050, currency="CNY"):
        return self.open(self.new_reference(), amount, currency).reference

    def paid(self, amount=1050, currency="CNY"):
        reference = self.opened(amount, currency)
        self.pay(reference)
        return reference

    def refund_request(self, reference, amount):
        payment = self.payments[reference]
        return RefundRequest(
            secrets.token_hex(16),
            reference,
            payment.transaction_id,
            amount,
            payment.currency,
            payment.amount,
            False,
        )

    @contextmanager
    def losing_refund_replies(self):
        """A refund is paid, and a proxy on the way back answers 502. So does every call after it."""
        respond, known = self._respond, len(self.refunds)

        def lose(environ, body):
            reply = respond(environ, body)
            return reply if len(self.refunds) == known else (502, {}, b"bad gateway")

        with patch.object(self, "_respond", lose):
            yield

    def refunds_of(self, reference):
        return [(each.amount, each.state) for each in self.refunds.values() if each.reference == reference]

    def _reference_of(self, transaction_id):
        return next((p.reference for p in self.payments.values() if p.transaction_id == transaction_id), "")

    def _new_refund(self, reference, refund_id, amount, currency):
        """The refund, or None if it is refused: the real providers keep no record of a refusal."""
        known = refund_id in self.refunds
        refund = self._refund(reference, refund_id, amount, currency)
        if refund.state == "failed" and not known:
            del self.refunds[refund_id]
            return None
        return refund


class FakeGateway(Fake):
    def settings(self, **changes):
        return {"kind": "gateway", "url": self.url, "secret": self.secret, **changes}

    def wrong_credentials(self):
        return {"secret": new_secret()}

    def signed(self, body, age=0):
        timestamp = str(int(time.time() - age))
        digest = hmac.digest(b64decode(self.secret[6:]), f"msg_1.{timestamp}.".encode() + body, "sha256")
        signature = f"v1,{b64encode(digest).decode()}"
        return {"webhook-id": "msg_1", "webhook-timestamp": timestamp, "webhook-signature": signature}, body

    def _status(self, reference):
        return super()._status(reference) | self.changes
