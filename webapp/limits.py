"""What may be stored, whether it comes through the API or the console."""

import re

MOST_MONEY = 10**13
MOST_ON_HAND = 10**12
LONGEST_SKU = 128
LONGEST_REFERENCE = 255
LONGEST_TEXT = 2_000
LARGEST_ID = 2**62
MOST_ITEMS = 1_000
# What copying from a page, a chat or a PDF adds unseen. Of these, only the joiners can be part of a name.
_NEVER_MEANT = "\x00\u00ad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
STRAY_MARKS = re.compile(f"[{_NEVER_MEANT}]")
INVISIBLE = re.compile(f"[{_NEVER_MEANT}\u200c\u200d]")


def is_printable(name: str) -> bool:
    """Python's rule, plus the joiners that Persian, Indic scripts and emoji need, and the CJK space."""
    return name.isprintable() or name.translate({0x200C: " ", 0x200D: " ", 0x3000: " "}).isprintable()
