"""Characters that editors, file systems and web pages put into text without its writer seeing them."""

import re
import unicodedata

# A letter with the accents, kana marks or Hangul parts that macOS and PDFs split from it.
_DECOMPOSED = re.compile(".[\u0300-\u036f\u1160-\u11ff\u3099\u309a]+")
# Controls, marks of direction, spaces that look like the usual one or like none, and what a bad conversion leaves.
INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u202a-\u202f\u2060\u2066-\u2069\ufeff\ufffd]"
)


def composed(text: str) -> str:
    """With each accent joined to its letter, as keyboards type it. Full NFC would also respell typed Bengali."""
    return text if text.isascii() else _DECOMPOSED.sub(lambda found: unicodedata.normalize("NFC", found[0]), text)
