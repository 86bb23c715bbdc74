"""Recognising a buyer in text that someone has typed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from webapp.orders.model import FullOrder

ERASED = "[erased]"
_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_PHONE = re.compile(r"\d(?:[ ().-]{0,2}\d){6,14}")
_PERSONAL_KEY = re.compile(
    r"(full|customer|buyer|contact).?name|phone|mobile|^tel$|^line.?1$"
    r"|(address|street|customer|buyer|recipient).?1?$",
    re.IGNORECASE,
)
# Not \b, since Chinese has no spaces.
_START, _END = "(?:(?<![a-z0-9])|(?![a-z0-9]))", "(?:(?![a-z0-9])|(?<![a-z0-9]))"


class Buyer:
    """What some orders say of whoever placed them."""

    def __init__(self, orders: Iterable[FullOrder]) -> None:
        self._details: set[str] = set()
        for order in orders:
            self._details.update(filter(None, [order.customer]), _personal(order.metadata))
        self._patterns = {pattern for detail in self._details for pattern in _spellings(detail)}
        longest_first = "|".join(sorted(self._patterns, key=len, reverse=True))
        self._mention = re.compile(f"{_START}(?:{longest_first or '(?!)'}){_END}", re.IGNORECASE)

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def taken_out_of(self, text: str) -> str:
        return self._mention.sub(ERASED, text)

    def is_hinted_at(self, text: str) -> bool:
        """Even by one word, such as a surname, or by the part that someone searched for."""
        known = " ".join(self._details).casefold()
        words = re.findall(r"[^\W_]{2,}", text.casefold())
        searched_for = len(text) > 1 and text.casefold() in known
        shares_a_word = any(len(word) > 2 and word in re.findall(r"[^\W\d_]+", known) for word in words)
        return searched_for or shares_a_word or self.taken_out_of(text) != text


def _personal(value: Any, wanted: bool = False) -> Iterator[str]:
    """Of the shop's metadata. The rest, such as a city, would match what is said of other buyers."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _personal(inner, bool(_PERSONAL_KEY.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _personal(inner, wanted)
    elif isinstance(value, str | int):
        yield from [str(value)] if wanted and len(str(value)) > 2 else _EMAIL.findall(str(value))


def _spellings(detail: str) -> Iterator[str]:
    """The whole, and each of its name, addresses and phone numbers."""
    emails = _EMAIL.findall(detail)
    rest = _EMAIL.sub("|", detail)
    for phone in _PHONE.findall(rest):
        digits = re.sub(r"\D", "", phone)
        yield from ("[ ().-]{0,2}".join(each) for each in (digits, digits[-11:], digits[-10:]))
    for part in (
        detail,
        *emails,
        *(each.strip(" ,，;/+") for each in re.split(r"[|<>()]", _PHONE.sub("|", rest))),
    ):
        if len(part.strip()) >= (3 if part.isascii() else 2):
            yield r"\s+".join(map(re.escape, part.split()))
