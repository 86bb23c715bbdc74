"""Why a call failed, in the viewer's language.

The cause is stored as English text, which the API and the log show too. So it is recognised here by its
wording. What a provider or the system said in its own words stays as it is.
"""

import re
from functools import cache

from flask_babel import gettext

from webapp.orders.reasons import N_

_ACCOUNT = re.compile(r"[\w.-]+: ")  # a case's detail begins with it
CAUSES = (
    # Of any provider.
    N_("the provider did not answer within %(seconds)s s"),
    N_("could not reach the provider: %(cause)s"),
    N_("the provider answered %(code)s"),
    N_("the provider's reply is not valid HTTP"),
    N_("the provider's reply is too large"),
    N_("the provider's reply was cut short"),
    N_("the provider's message has no usable %(field)s"),
    N_("the provider's message is not a JSON object"),
    N_("The provider knew this payment before and now does not. Check the account's credentials."),
    N_("Not found, and this account has never found a payment. Check its credentials."),
    N_("The provider left the payment open."),
    N_("The provider names a transaction that is already recorded on order %(number)s."),
    N_("The provider gave this payment in %(before)s, and now gives it in %(now)s."),
    N_("The provider called this payment paid, and now calls it %(state)s."),
    N_("The account %(name)s is no longer in the settings."),
    N_("Orderwatch could not make the call (%(error)s)."),
    N_("No answer yet."),
    N_("It was asked to cancel this order, and may have. Only the shop can keep it going."),
    N_("More was given back than the provider says came."),
    N_("Still pending at the provider after %(days)s days.%(more)s"),
    # Of one kind of provider.
    N_("%(provider)s answered about another payment"),
    N_("%(provider)s answered about another refund"),
    N_("%(provider)s gave an unknown state, %(state)s"),
    N_("Stripe gave an unknown status, %(state)s"),
    N_("Stripe gave an unknown refund status, %(state)s"),
    N_("Stripe gave a fraction of one %(currency)s"),
    N_("Stripe did not release the authorisation"),
    N_("Stripe's reply is not JSON"),
    N_("Stripe answered HTTP 403: the API key lacks a permission"),
    N_("the Checkout Session has no amount"),
    N_("the gateway answered HTTP 403: check the account's secret"),
    N_("WeChat Pay answered %(code)s"),
    N_("WeChat Pay's message is for another %(field)s"),
    N_("WeChat Pay sent a wrong signature on purpose, to test that we check"),
    N_("the message is not signed by WeChat Pay"),
    N_("the signing key is neither public_key_id nor one of platform_certificates"),
    N_("the message's time is 5 minutes or more from our clock"),
    N_("the signature does not match WeChat Pay's key"),
    N_("the callback cannot be decrypted with api_v3_key"),
    N_("the refund is ABNORMAL: finish it in WeChat Pay's merchant console"),
    N_("Alipay answered %(code)s"),
    N_("Alipay signs with another certificate: add it to alipay_certificate"),
    N_("Alipay's reply is neither UTF-8 nor GBK"),
    N_("Alipay's reply does not answer the call"),
    N_("the reply's signature does not match %(setting)s"),
    # Of a refund.
    N_("the gateway refused the refund"),
    N_("no PaymentIntent: refund it in Stripe's dashboard"),
    N_("%(provider)s refunds only whole %(currency)s"),
    N_("Alipay refunds only CNY"),
    N_("capture it before refunding a part"),
    N_("WeChat Pay closed the refund"),
    N_("the authorisation was released"),
    N_("the provider now gives a smaller total"),
    # Of a statement's download.
    N_("WeChat Pay gave no usable download_url"),
    N_("the download was answered with HTTP %(status)s"),
    N_("the day has more than %(count)s records"),
    N_("the download was cut short"),
    N_("the download was cut short, or is not HTTP"),
    N_("the download failed: %(cause)s"),
    N_("the download took more than %(seconds)s s"),
    N_("the file does not have the checksum that the provider gave"),
    # Of the shop.
    N_("The shop cannot be reached: %(cause)s."),
    N_("The shop did not answer: %(cause)s."),
    N_("The shop answered HTTP %(status)s, not 200 with a state."),
    N_("The shop's answer was too large."),
    N_("The shop's answer was cut short."),
    N_("The shop's answer is not a JSON object."),
    N_("In the shop's answer, %(cause)s."),
    N_('The shop answered "%(state)s". %(cause)s'),
    N_("The asking endpoint was removed while this order waited for its answer."),
    N_("The money came while the shop had not answered. It may have cancelled this order."),
    # Of a connection.
    N_("Connection refused"),
    N_("Connection reset by peer"),
    N_("Name or service not known"),
    N_("connection lost"),
    N_("no connection"),
    N_("no answer within %(seconds)s s"),
    N_("the reply is not valid HTTP"),
)


def in_own_language(cause: str) -> str:
    account = found[0] if (found := _ACCOUNT.match(cause)) else ""
    for wording, pattern in _patterns():
        if match := pattern.fullmatch(cause.removeprefix(account)):
            facts = match.groupdict()
            if "cause" in facts:
                facts["cause"] = in_own_language(facts["cause"])
            return account + str(gettext(wording, **facts))
    return str(gettext(cause)) if cause else cause  # some are in the catalog whole


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(it, re.compile(re.sub(r"%\\\((\w+)\\\)s", r"(?P<\1>.*?)", re.escape(it)))) for it in CAUSES]
