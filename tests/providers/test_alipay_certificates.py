from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest
from alipay import DCAliPay
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import ValidationError

from tests.providers.fake_base import key_pair
from webapp.providers.protocol import BadCallback, State, Unavailable


@pytest.fixture
def kind():
    return "alipay"


def certificate(subject, key, issuer, signer):
    def name(common):
        return x509.Name.from_rfc4514_string(f"CN={common},OU=Certification Authority,O=Example Pay,C=CN")

    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name(issuer), name(subject), key.public_key(), x509.random_serial_number(), now, now + timedelta(1)
    )
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM).decode()


def issued_to(owner):
    return certificate(owner, key_pair(owner).key, "Root", key_pair("authority").key)


@pytest.fixture(scope="module")
def mode():
    """Laid out as Alipay's files are: its own with its issuer's, and roots of which not all are RSA."""
    authority, curve = key_pair("authority").key, ec.generate_private_key(ec.SECP256R1())
    roots = [
        certificate(name, key, name, key)
        for name, key in [("Curve", curve), ("Root", authority), ("Old root", authority)]
    ]
    return {
        "public_key": "",
        "app_certificate": issued_to("merchant"),
        "alipay_certificate": issued_to("provider") + roots[1],
        "root_certificate": "\n".join(roots),
    }


def test_an_independent_sdk_makes_the_same_request_from_the_same_certificates(fake, mode, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = [mode[f"{name}_certificate"] for name in ("app", "alipay", "root")]
    sdk = DCAliPay(fake.app_id, key_pair("merchant").private, *files)
    sdk._gateway = fake.settings()["url"]  # it has no setting for this
    provider, reference = fake.provider(**mode), fake.paid()

    their_reading, theirs = sdk.api_alipay_trade_query(out_trade_no=reference), fake.last_request
    answer, ours = provider.query(reference), fake.last_request

    assert their_reading["trade_no"] == answer.money.transaction_id
    for field in ("app_cert_sn", "alipay_root_cert_sn"):
        assert ours[field] == theirs[field]
    assert ours["alipay_root_cert_sn"].count("_") == 1
    signature = ours.pop("sign")
    assert dict(parse_qsl(sdk.sign_data(ours)))["sign"] == signature
    assert provider.read_callback(*fake.callback(reference)) == [answer]


def test_a_root_that_is_not_rsa_need_not_even_parse(fake, mode):
    fake.provider(**mode).query(fake.opened())
    expected = fake.last_request["alipay_root_cert_sn"]
    odd = "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n"

    fake.provider(**mode | {"root_certificate": odd + mode["root_certificate"]}).query(fake.opened())

    assert fake.last_request["alipay_root_cert_sn"] == expected


def test_only_alipays_own_certificates_verify_and_the_next_can_be_added(fake, mode):
    provider, reference = fake.provider(**mode), fake.paid()
    for signer in ("authority", "stranger"):
        fake.key = key_pair(signer)
        with pytest.raises(Unavailable, match="alipay_certificate"):
            provider.query(reference)
        with pytest.raises(BadCallback, match="alipay_certificate"):
            provider.read_callback(*fake.callback(reference))

    both = [mode["alipay_certificate"], issued_to("stranger")]
    assert fake.provider(**mode | {"alipay_certificate": both}).query(reference).state is State.PAID


def test_mixed_up_files_are_refused_by_name(fake, mode):
    for change, message in [
        ({"app_certificate": mode["alipay_certificate"]}, "app_certificate is not the certificate of"),
        ({"alipay_certificate": mode["app_certificate"]}, "alipay_certificate is your own"),
        ({"root_certificate": mode["app_certificate"]}, "alipayRootCert.crt"),
        ({"root_certificate": ""}, "needs either public_key, or all of"),
        ({"public_key": key_pair("provider").public}, "needs either public_key, or all of"),
    ]:
        with pytest.raises(ValidationError, match=message):
            fake.provider(**mode | change)
