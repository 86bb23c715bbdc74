"""The settings of one provider account. No message here repeats a value, which may be a secret."""

import re
from collections.abc import Callable
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from webapp.providers import alipay_certificates, keys


def _accepted_by(read: Callable[[str], object]) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        read(value.get_secret_value() if isinstance(value, SecretStr) else value)
        return value

    return AfterValidator(check)


def _shaped(pattern: str, description: str) -> AfterValidator:
    def read(text: str) -> None:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"must be {description}")

    return _accepted_by(read)


def _read_url(text: str) -> None:
    try:
        url = urlsplit(text)
        usable = url.scheme in {"http", "https"} and (url.hostname or "").encode("idna") and url.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", text):
        raise ValueError("must be an http:// or https:// address, in ASCII and without spaces")
    if "@" in url.netloc or "?" in text or "#" in text:
        raise ValueError("must have no user name, password, query or fragment")


def _read_signing_secret(text: str) -> None:
    match = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]{22,})=*", text)
    if not match or len(match[1]) % 4 == 1:
        raise ValueError("must be whsec_ followed by the base64 of at least 16 random bytes")


def _listed(value: object) -> object:
    if isinstance(value, str):
        return re.findall(r"[^\s,，\[\]\"']+", value)
    return [value] if isinstance(value, int | float) else value


def _joined(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _serial(text: str) -> str:
    """openssl prints a serial number as serial=5157F0…, or as 51:57:f0:…"""
    return text.removeprefix("serial=").replace(":", "").upper()


Url = Annotated[str, _accepted_by(_read_url)]
Rate = Annotated[float, Field(gt=0, le=100_000)]
LARGEST_POOL = 2_000
Pool = Annotated[int, Field(ge=1, le=LARGEST_POOL)]
Gap = Annotated[float, Field(gt=0, le=90 * 86_400)]
Gaps = Annotated[tuple[Gap, ...], Field(min_length=1), BeforeValidator(_listed)]
Digits = Annotated[str, _shaped(r"\d{1,32}", "digits only")]
PrivateKey = Annotated[SecretStr, _accepted_by(keys.private_key)]
PublicKey = Annotated[str, _accepted_by(keys.public_key)]
Certificates = Annotated[str, _accepted_by(keys.certified_keys), BeforeValidator(_joined)]
AlipayCertificates = Annotated[
    str, _accepted_by(alipay_certificates.keys_by_number), BeforeValidator(_joined)
]


def pool_for(rate: float, seconds: float, most: int) -> int:
    """Enough calls at once to keep up this rate while each takes so long."""
    return min(max(round(rate * seconds), 16), most)


class CommonSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    kind: str
    url: Url
    rate: Rate = 20  # calls a second, for all instances together
    timeout_seconds: float = Field(default=4, gt=0, le=10)
    pool: Pool | None = None  # calls at once
    # The gaps between routine checks before the deadline; the last one repeats.
    check_after_seconds: Gaps = (5, 30, 60, 180, 300, 600, 1800)
    shared: bool = False  # other systems use the account too, so unmatched money opens no case

    def calls_at_once(self, most_by_default: int = LARGEST_POOL) -> int:
        return self.pool or pool_for(self.rate, 0.64, most_by_default)


class GatewaySettings(CommonSettings):
    kind: Literal["gateway"] = "gateway"
    rate: Rate = 200
    check_after_seconds: Gaps = (5, 10, 30, 60, 180, 300)
    secret: Annotated[SecretStr, _accepted_by(_read_signing_secret)]


class WeChatSettings(CommonSettings):
    kind: Literal["wechat"] = "wechat"
    url: Url = "https://api.mch.weixin.qq.com"
    merchant_id: Digits
    # One merchant may sell through several apps; with none given, any app of the merchant's counts.
    app_id: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    private_key: PrivateKey
    certificate_serial: Annotated[str, AfterValidator(_serial), _shaped(r"[0-9A-F]{1,64}", "hexadecimal")]
    api_v3_key: Annotated[SecretStr, _shaped(r"[!-~]{32}", "the APIv3 key, of 32 characters")]
    public_key: PublicKey | None = None
    public_key_id: Annotated[str, _shaped(r"PUB_KEY_ID_\w+", "an id that starts PUB_KEY_ID_")] | None = None
    platform_certificates: Certificates | None = None

    @model_validator(mode="after")
    def _can_verify(self) -> Self:
        if (self.public_key is None) != (self.public_key_id is None):
            raise ValueError("public_key and public_key_id go together")
        if not self.public_key and not self.platform_certificates:
            raise ValueError("needs public_key with public_key_id, or platform_certificates")
        if self.public_key:
            _refuse_own_key(self.private_key, self.public_key, "WeChat Pay")
        return self


class AlipaySettings(CommonSettings):
    kind: Literal["alipay"] = "alipay"
    url: Url = "https://openapi.alipay.com/gateway.do"
    app_id: Digits
    seller_id: Digits
    private_key: PrivateKey
    public_key: PublicKey | None = None
    app_certificate: AlipayCertificates | None = None
    alipay_certificate: AlipayCertificates | None = None
    root_certificate: Annotated[str, _accepted_by(alipay_certificates.root_number)] | None = None

    @model_validator(mode="after")
    def _can_verify(self) -> Self:
        app, alipay, root = self.app_certificate, self.alipay_certificate, self.root_certificate
        if self.public_key and not (app or alipay or root):
            _refuse_own_key(self.private_key, self.public_key, "Alipay")
        elif app and alipay and root and not self.public_key:
            own = keys.private_key(self.private_key.get_secret_value()).public_key()
            if list(alipay_certificates.keys_by_number(app).values()) != [own]:
                raise ValueError("app_certificate is not the certificate of private_key")
            if own in alipay_certificates.keys_by_number(alipay).values():
                raise ValueError("alipay_certificate is your own; it must be Alipay's")
        else:
            raise ValueError(
                "needs either public_key, or all of app_certificate, alipay_certificate and root_certificate"
            )
        return self


class StripeSettings(CommonSettings):
    kind: Literal["stripe"] = "stripe"
    url: Url = "https://api.stripe.com"
    # Stripe allows 25 calls a second to an endpoint, the shop's included, and 500 reads per payment.
    rate: Rate = 10
    check_after_seconds: Gaps = (60, 240, 600, 1800, 3600, 21_600)
    secret: Annotated[SecretStr, _shaped(r"[sr]k_\w+", "a secret or restricted API key (sk_… or rk_…)")]
    webhook_secret: Annotated[SecretStr, _shaped(r"whsec_[!-~]+", "the endpoint's signing secret (whsec_…)")]


def _refuse_own_key(private_key: SecretStr, public_key: str, provider: str) -> None:
    """The provider's console shows both public keys side by side, and people copy the wrong one."""
    if keys.private_key(private_key.get_secret_value()).public_key() == keys.public_key(public_key):
        raise ValueError(f"public_key is your own; it must be {provider}'s")
