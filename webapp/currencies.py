from decimal import Decimal
from functools import cache

from babel.numbers import list_currencies

# ISO 4217's minor units. CLDR, and so Babel, gives the digits in everyday use, which differ for some.
_DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG"), 0),
    **dict.fromkeys(("RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
    **dict.fromkeys(("CLF", "UYW"), 4),
}


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency, 2)


def in_major_units(amount: int, currency: str) -> Decimal:
    return Decimal(amount).scaleb(-decimals(currency))


@cache
def known_currencies() -> frozenset[str]:
    return frozenset(list_currencies()) - {"XXX", "XTS"}  # "no currency" and "testing"
