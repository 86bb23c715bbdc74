"""Provider accounts: each is asked about a payment that does not exist, which changes nothing."""

import secrets
from collections.abc import Iterator

from webapp.doctor.findings import Finding, fault, note, ok
from webapp.providers.accounts import AccountSettings, connect
from webapp.providers.protocol import NoAnswer
from webapp.settings import PREFIX, Settings


def examine(settings: Settings) -> Iterator[Finding]:
    if not settings.providers:
        yield note("No provider account is set up, so orders close without a check for money")
    for name, account in settings.providers.items():
        yield _ask(name, account)


def means_not_found(error: NoAnswer) -> bool:
    """Stripe's "not found", which it tells only a valid key."""
    return "resource_missing" in str(error)


def _ask(name: str, account: AccountSettings) -> Finding:
    try:
        connect(account).query(f"pi_doctor{secrets.token_hex(8)}")  # a form that every provider takes
    except NoAnswer as error:
        if not means_not_found(error):
            remedy = (
                f"Check the address and credentials in {PREFIX}PROVIDERS__{name.upper()}__*, and the network."
            )
            return fault(f"Provider {name}: {error}", remedy)
    return ok(f"Provider {name} answers, and accepts our credentials")
