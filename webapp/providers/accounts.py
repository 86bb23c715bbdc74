"""From an account's settings to its provider."""

from collections.abc import Mapping
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, Field

from webapp.providers.alipay import Alipay
from webapp.providers.gateway import Gateway
from webapp.providers.protocol import Provider
from webapp.providers.settings import AlipaySettings, GatewaySettings, StripeSettings, WeChatSettings
from webapp.providers.wechat import WeChatPay

_KINDS = ("gateway", "wechat", "alipay", "stripe")


def _as_meant(given: object) -> object:
    """Drop the spaces and quotes that pasting and env files leave; an empty variable is an unset one."""
    if not isinstance(given, Mapping):
        return given
    values = {
        name: value.strip(" \t\r\n\"'") if isinstance(value, str) else value for name, value in given.items()
    }
    values["kind"] = str(values.get("kind")).lower()
    if values["kind"] not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}")
    return {name: value for name, value in values.items() if value != ""}


AccountSettings: TypeAlias = Annotated[
    GatewaySettings | WeChatSettings | AlipaySettings | StripeSettings,
    Field(discriminator="kind"),
    BeforeValidator(_as_meant),
]


def connect(settings: AccountSettings) -> Provider:
    """Opens no connection yet."""
    match settings:
        case GatewaySettings():
            return Gateway(settings)
        case WeChatSettings():
            return WeChatPay(settings)
        case AlipaySettings():
            return Alipay(settings)
        case StripeSettings():
            # Only those who use Stripe pay for loading its SDK.
            from webapp.providers.stripe import Stripe

            return Stripe(settings)
