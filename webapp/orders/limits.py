"""What may be stored, whether it comes through the API or the console."""

MOST_MONEY = 10**13
MOST_ON_HAND = 10**12
LONGEST_SKU = 128
LONGEST_REFERENCE = 255
LONGEST_TEXT = 2_000
LARGEST_ID = 2**62


def is_printable(name: str) -> bool:
    """Python's rule, plus the joiners that Persian, Indic scripts and emoji need, and the CJK space."""
    return name.isprintable() or name.translate({0x200C: " ", 0x200D: " ", 0x3000: " "}).isprintable()
