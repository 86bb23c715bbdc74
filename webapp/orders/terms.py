"""The terms that text is found by. Each is matched from its start, and has no case, accents or punctuation.

A term runs from the start of a word to the end of its text, so spacing never matters. A number or an id is
also kept backwards, so that its end is the start of a term.
"""

import re
import unicodedata

from webapp.limits import INVISIBLE

LONGEST = 64
MOST_WORDS = 24
BACKWARDS = "<"  # which is punctuation, and so begins no other term
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_PUNCTUATION = r"""\s\x00!"#&'()*+,\-./:;<>?@\[\]_`|«·»ʼ\u2010-\u2027\u2212\u3001-\u3003\u3008-\u3011\u30fb"""
# Chinese, Japanese and Korean names have no spaces, so each character counts as a word.
_UNSPACED = "\u3040-\u30fa\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(f"[{_UNSPACED}]|[^{_PUNCTUATION}{_UNSPACED}]+")
_PHONE_NUMBER = re.compile(r"[0-9](?:[\s().\-/\u2010-\u2015]*[0-9]){4,}")
_ADDRESS = re.compile(r"[a-z0-9._+-]{1,64}@[a-z0-9.-]+")
_DIGIT = re.compile("[0-9]")


def plain(text: str) -> str:
    """The same for text as typed or pasted, with or without accents, or in full-width characters."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", INVISIBLE.sub("", text)).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart)).translate(_PLAIN_LETTERS)


def joined(text: str) -> str:
    return "".join(_WORD.findall(plain(text)))


def words(text: str) -> list[str]:
    """Of a search. A star stands for hidden digits, as in 138****5678."""
    return [word for word in map(joined, plain(text).replace("*", " ").split()) if word]


def starts(word: str) -> list[str]:
    """How the terms begin that a word finds. A few letters are a name's start, and not an id's end."""
    return _both_ways(word) if len(word) > 3 or _DIGIT.search(word) else [word[:LONGEST]]


def _both_ways(word: str) -> list[str]:
    return [word[:LONGEST], _backwards(word)]


def _backwards(word: str) -> str:
    return BACKWARDS + word[::-1][:LONGEST]


def of_id(text: str) -> list[str]:
    return _both_ways(word) if (word := joined(text)) else []


def of_number(number: str) -> list[str]:
    """As of an id, and its last part: `0042` of `INV/2027/0042`."""
    parts = _WORD.findall(plain(number))
    return [*_both_ways("".join(parts)), parts[-1][:LONGEST]] if parts else []


def of_customer(customer: str) -> list[str]:
    text = plain(customer)
    parts = _WORD.findall(text)
    found = ["".join(parts[n:])[:LONGEST] for n in range(min(len(parts), MOST_WORDS))]
    if _DIGIT.search(text):
        # The digits in an e-mail address are not what anyone quotes the end of.
        pieces = _ADDRESS.sub(" ", text).split()
        ids = [piece for piece in pieces if _DIGIT.search(piece) and re.search("[a-z]", piece)]
        numbers = _PHONE_NUMBER.findall(" ".join(pieces))
        found += [_backwards(joined(each)) for each in (*numbers, *ids)[:MOST_WORDS]]
    return found
