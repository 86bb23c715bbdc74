import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
)
from pydantic import ValidationError

from tests.providers.fake_base import ACCOUNT, KeyPair, key_pair, new_secret
from webapp.providers.protocol import State
from webapp.settings import load_settings

SECRETS = {"secret", "webhook_secret", "api_v3_key", "private_key"}


def faults(settings):
    with pytest.raises(ValidationError) as raised:
        ACCOUNT.validate_python(settings)
    return "; ".join(f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in raised.value.errors())


def bare(pem):
    return "".join(line for line in pem.splitlines() if "-----" not in line)


def test_text_from_the_environment_means_the_same_as_toml(fake):
    typed = fake.settings(rate=2.5, pool=3, shared=True, check_after_seconds=[5, 30, 60])
    pasted = fake.settings(
        rate="2.5", pool="3", shared="true", check_after_seconds="5, 30,60", timeout_seconds=""
    )
    pasted = {name: f' "{value}"\n' for name, value in pasted.items()} | {"kind": typed["kind"].title()}
    assert ACCOUNT.validate_python(pasted) == ACCOUNT.validate_python(typed)


@pytest.mark.parametrize("kind", ["alipay"])
def test_ids_may_be_numbers_and_one_gap_needs_no_list(fake):
    account = ACCOUNT.validate_python(fake.settings(app_id=int(fake.app_id), check_after_seconds=5))
    assert (account.app_id, account.check_after_seconds) == (fake.app_id, (5,))


@pytest.mark.parametrize("kind", ["gateway"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("kind", ["paypal", ""]),
        (
            "url",
            [
                "",
                "shop.example",
                "ftp://a",
                "http://",
                "http://a:b",
                "http://a b",
                "http://u:p@a",
                "http://a?k=1",
            ],
        ),
        ("secret", ["", "whsec_", "whsec_c2hvcnQ=", "whsec_" + "!" * 32]),
        ("rate", ["0", "-1", "nan", "inf", "fast"]),
        ("timeout_seconds", ["0", "10.5"]),
        ("pool", ["0", "1.5"]),
        ("check_after_seconds", [",", "5,0", "5,soon", []]),
        ("merchant_id", ["1"]),
    ],
)
def test_a_bad_setting_is_refused_by_name(fake, name, values):
    for value in values:
        assert name in faults(fake.settings(**{name: value}))


@pytest.mark.parametrize("gaps", ["5,30", "5", "[5, 30]"])
def test_an_account_can_come_wholly_from_environment_variables(fake, tmp_path, gaps):
    settings = load_settings(fake.environment("main", check_after_seconds=gaps), tmp_path / "none.toml")
    assert settings.providers["main"] == ACCOUNT.validate_python(fake.settings(check_after_seconds=gaps))


def test_secrets_are_never_shown(fake):
    given = fake.settings()
    shown = repr(ACCOUNT.validate_python(given))
    for name in SECRETS & given.keys():
        telling = bare(given[name])[-20:-8]
        damaged = given[name][:5] + "é" + bare(given[name])
        message = faults(given | {name: damaged})
        assert name in message
        assert telling not in shown + message + faults(given | {"kind": given[name]})


@pytest.mark.parametrize("kind", ["alipay"])
def test_keys_work_however_they_are_pasted(fake, tmp_path):
    def in_file(text):
        path = tmp_path / f"密钥 {len(text)}.txt"
        path.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
        return str(path)

    pkcs1 = key_pair("merchant").key.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()
    )
    ways = [
        bare,
        in_file,
        lambda pem: in_file(bare(pem)),
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: pem.replace("\n", " "),
    ]
    for private in (key_pair("merchant").private, pkcs1.decode()):
        for way in ways:
            provider = fake.provider(private_key=way(private), public_key=way(key_pair("provider").public))
            assert provider.query(fake.opened()).state is State.OPEN


@pytest.mark.parametrize("kind", ["alipay", "wechat"])
def test_a_wrong_key_is_refused_with_the_reason(fake, tmp_path):
    ours = key_pair("merchant")
    locked = ours.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"x")).decode()
    for name, value, reason in [
        ("private_key", ours.public, "not a private key"),
        ("private_key", locked, "without a password"),
        ("private_key", ours.private[:900], "not complete"),
        ("private_key", KeyPair(1024).private, "2048 bits"),
        ("private_key", str(tmp_path / "missing.pem"), "readable"),
        ("public_key", ours.private, "not a public key"),
        ("public_key", ours.public, "your own"),
    ]:
        message = faults(fake.settings(**{name: value}))
        assert name in message
        assert reason in message


@pytest.mark.parametrize("kind", ["wechat"])
def test_wechat_needs_a_key_to_verify_with(fake):
    assert "platform_certificates" in faults(fake.settings(public_key="", public_key_id=""))
    assert "go together" in faults(fake.settings(public_key_id=""))


@pytest.mark.parametrize("kind", ["stripe"])
def test_a_publishable_stripe_key_is_refused(fake):
    assert "sk_" in faults(fake.settings(secret="pk_test_123"))


def test_stripes_sdk_is_loaded_only_for_a_stripe_account():
    program = f"""
import sys
from webapp.providers.accounts import GatewaySettings, connect
connect(GatewaySettings(url="http://127.0.0.1", secret="{new_secret()}"))
sys.exit("stripe" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
