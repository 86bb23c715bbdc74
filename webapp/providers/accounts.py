"""From an account's settings to its provider."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, GetPydanticSchema

from webapp.providers.alipay import Alipay
from webapp.providers.gateway import Gateway
from webapp.providers.protocol import Provider
from webapp.providers.settings import (
    AlipaySettings,
    CommonSettings,
    GatewaySettings,
    StripeSettings,
    WeChatSettings,
)
from webapp.providers.wechat import WeChatPay


def _stripe(settings: StripeSettings) -> Provider:
    from webapp.providers.stripe import Stripe  # only those who use Stripe pay for loading its SDK

    return Stripe(settings)


_ADAPTERS: dict[type[CommonSettings], Callable[[Any], Provider]] = {
    GatewaySettings: Gateway,
    WeChatSettings: WeChatPay,
    AlipaySettings: Alipay,
    StripeSettings: _stripe,
}
KINDS: list[str] = [settings.model_fields["kind"].default for settings in _ADAPTERS]
_ANY_KIND: Any = Annotated[reduce(or_, _ADAPTERS), Field(discriminator="kind")]


def _as_meant(given: object) -> object:
    """Drop the spaces and quotes that pasting and env files leave; an empty variable is an unset one."""
    if not isinstance(given, Mapping):
        return given
    values = {
        name: value.strip(" \t\r\n\"'") if isinstance(value, str) else value for name, value in given.items()
    }
    values["kind"] = str(values.get("kind")).lower()
    if values["kind"] not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}")
    return {name: value for name, value in values.items() if value != ""}


AccountSettings: TypeAlias = Annotated[
    CommonSettings,
    GetPydanticSchema(lambda _, handler: handler.generate_schema(_ANY_KIND)),
    BeforeValidator(_as_meant),
]


def connect(settings: AccountSettings) -> Provider:
    """Opens no connection yet."""
    return _ADAPTERS[type(settings)](settings)
