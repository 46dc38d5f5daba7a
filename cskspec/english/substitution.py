"""Put another word in a role's place, in the form of the word that stood there."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cskspec.english.forms import (
    VerbForm,
    conjugate,
    indefinite_article,
    is_countable,
    is_name,
    is_plural,
    lemma,
    may_be_name,
    plural,
    verb_forms,
)
from cskspec.english.words import BE, DO, HAVE, MODALS, PRONOUNS, is_adverb, split
from cskspec.spec.entry import Role, Span

Wording = tuple[str, dict[Role, Span]]  # a text and its roles

_INDEFINITE_ARTICLE = re.compile(r"(?<!\S)an? $", re.IGNORECASE)


def substitute(text: str, roles: Mapping[Role, Span], role: Role, word: str) -> Wording:
    """The text with `word` in the place of `role`, and the spans of its roles.

    The word may be a lemma or inflected. It takes the old word's number, tense and capital, and "a" or "an" to suit;
    a name stays as it is.
    """
    start, end = roles[role]
    before, old = text[:start], text[start:end]
    if role == "verb":
        new = _verb_like(word, old, before)
    else:
        named = is_name(word) or (is_name(old) and may_be_name(word))
        new = word if named else _noun_like(word, old, role)
        if article := _INDEFINITE_ARTICLE.search(before, max(0, start - 3)):
            takes_article = not named and is_countable(lemma(word, role))
            before = before[: article.start()] + (f"{indefinite_article(new)} " if takes_article else "")
    changed = before + new + text[end:]
    if text[:1].isupper() and (before or new != word or word.islower()):
        changed = capitalise(changed)

    def moved(span: Span) -> Span:
        shift = len(changed) - len(text) if span.start >= end else 0
        return Span(span.start + shift, span.end + shift)

    # A role that overlaps the replaced one is gone with it.
    spans = {other: moved(span) for other, span in roles.items() if span.end <= len(before) or span.start >= end}
    spans[role] = Span(len(before), len(before) + len(new))
    return changed, {other: spans[other] for other in roles if other in spans}


def capitalise(text: str) -> str:
    """With a capital first letter, where that keeps every span in place."""
    capital = text[:1].upper()
    return capital + text[1:] if len(capital) == 1 else text


@lru_cache(maxsize=1 << 16)
def _noun_like(word: str, old: str, role: Role) -> str:
    noun = lemma(word, role)
    if noun in PRONOUNS:
        return noun
    if is_plural(old) and not is_name(old):
        # "Milks" is wrong, but a subject that has the other number would break its verb.
        return plural(noun) if is_countable(noun) or (role == "subject" and not noun.endswith("s")) else noun
    return "person" if noun == "people" else noun


def _verb_like(word: str, old: str, before: str) -> str:
    verb, form = lemma(word, "verb"), _form_in_context(old, before)
    return "are" if (verb, form) == ("be", "VB") and not _helper(before) else conjugate(verb, form)


@lru_cache(maxsize=1 << 14)
def _form_in_context(verb: str, before: str) -> VerbForm:
    forms = verb_forms(verb.lower().partition(" ")[0])
    return "VBN" if "VBN" in forms and _helper(before) in BE | HAVE else forms[0]


def _helper(before: str) -> str | None:
    """The auxiliary that the verb after this text depends on."""
    keys = [word.key for word in split(before) if not is_adverb(word.key)]
    return next((key for key in reversed(keys) if key in BE | HAVE | DO | MODALS), None)
