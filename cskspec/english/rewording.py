"""Rewordings of an entry that keep its meaning, for `scope: wide`."""

from collections.abc import Mapping

from cskspec.english.prompts import reword_prompt
from cskspec.english.statements import reword_statement
from cskspec.english.substitution import Wording
from cskspec.english.words import is_english, split
from cskspec.spec.entry import Kind, Role, Span


def rewordings(text: str, roles: Mapping[Role, Span], kind: Kind) -> list[Wording]:
    """Other texts with the same label or answer, each with its roles. Any first few of them are a varied choice.

    Roles follow the grammar of each text, so a passive swaps subject and object.
    """
    if not is_english(split(text)) or not all(text[start:end].strip() for start, end in roles.values()):
        return []
    found = dict(reword_statement(text, roles) if kind == "statement" else reword_prompt(text, roles))
    found.pop(text, None)
    return list(found.items())
