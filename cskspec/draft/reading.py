"""A reply as the text of a test entry, or the reason why it is of no use. The checks are of form, never of truth."""

import re
from collections import Counter
from enum import StrEnum

from cskspec.draft.requests import REASONING, Request
from cskspec.english import is_fit_to_show, lemma, substitute, synonyms
from cskspec.english.forms import base, is_name, part_of_speech
from cskspec.english.usage import frequency, is_offensive
from cskspec.english.wordnet import HYPERNYM, Synset, senses, weight
from cskspec.english.words import ARTICLES, split, word_set
from cskspec.spec.entry import Entry, Role

_PHRASE = re.compile(r"\w+(?:[-' ]\w+)*")
_SENTENCE = re.compile(r"\w(?:[\w ,'\u2019%-]|\.\d)*[.?]?")  # one, with no list, quotation or aside
_NEGATIONS = word_set("no not never cannot nothing nobody none neither without rarely seldom")
_RARE = 100  # in `usage.frequency`
_USUAL_SENSES = 3


class Fault(StrEnum):
    EMPTY = "empty"
    ECHOED = "echoed"  # it gives back the question, or an example
    UNFIT = "unfit"
    REPEATED = "repeated"
    CLASHING = "clashing"  # with an entry of the spec, or with another draft


def read(request: Request, reply: str | None) -> list[str | Fault]:
    """A list of words gives a text for each."""
    if reply is None:
        return [Fault.UNFIT]
    if not (reply := reply.strip().strip('"')):
        return [Fault.EMPTY]
    if not is_fit_to_show(reply.replace(",", " ")):
        return [Fault.UNFIT]
    if request.role:
        return [_with_word(request, request.role, word.strip(' ."')) for word in reply.split(",")]
    if not _SENTENCE.fullmatch(reply):
        return [Fault.UNFIT]
    if any(reply == example[-1] for example in request.lesson.examples):
        return [Fault.ECHOED]
    # A small model that has lost its way goes round in circles: "A baby is a baby".
    allowed = _stems(request.source.text)
    if any(count > max(1, allowed[stem]) for stem, count in _stems(reply).items()):
        return [Fault.UNFIT]
    return [_reason(request.source, reply) if request.probe == REASONING else _rewording(request.source, reply)]


def _with_word(request: Request, role: Role, word: str) -> str | Fault:
    entry = request.source
    old = entry.text[slice(*entry.roles[role])]
    word = re.sub(r"(?i)^(an?|the|to) ", "", word)
    if not _PHRASE.fullmatch(word) or len(word.split()) > len(old.split()) + 1 or not _stems(word):
        return Fault.UNFIT
    named = role != "verb" and is_name(old)
    word = word if named else word.lower()
    if _head(word, role) in _stems(entry.text):
        return Fault.ECHOED
    if not (word[0].isupper() if named else _suits(lemma(word, role), lemma(old, role), role, request.is_affected)):
        return Fault.UNFIT
    return substitute(entry.text, entry.roles, role, word)[0]


def _suits(new: str, old: str, role: Role, alike: bool) -> bool:
    """The model proposes, and the dictionary may refuse: a small model takes "chisel" for a synonym of "hammer"."""
    pos = part_of_speech(role)
    if not (meanings := _meanings(old, role)):
        return True  # a term of art, or another language
    others = _meanings(new, role)
    if not others or min(map(frequency, new.split())) < _RARE or is_offensive(new, pos):
        return False
    if len(new.split()) > len(old.split()) and not weight(new, pos):  # "rabbit fur" is no other word for "rabbit"
        return False
    close = meanings & (others | _broader(others)) or others & _broader(meanings) or new in synonyms(old, role)
    return bool(close) == alike


def _meanings(phrase: str, role: Role) -> set[Synset]:
    pos = part_of_speech(role)
    listed = phrase if weight(phrase, pos) or role == "verb" else phrase.rpartition(" ")[2]
    return {sense.synset for sense in senses(listed, pos)[:_USUAL_SENSES]}


def _broader(meanings: set[Synset]) -> set[Synset]:
    return {broader for meaning in meanings for broader in meaning.related(HYPERNYM)}


def _reason(entry: Entry, reply: str) -> str | Fault:
    said, claimed = set(_stems(reply)), set(_stems(entry.text))
    if claimed <= said:  # the claim again, or its denial
        return Fault.ECHOED
    if reply.endswith("?") or not said - claimed or said.isdisjoint(_topics(entry) or claimed):
        return Fault.UNFIT
    return _punctuated_like(entry.text, reply)


def _rewording(entry: Entry, reply: str) -> str | Fault:
    asks = entry.text.endswith("?")
    if reply.endswith("?") != asks:
        return Fault.UNFIT
    if entry.kind == "statement":
        text = _punctuated_like(entry.text, reply)
    elif asks:
        text = reply
    else:  # it was to be a whole sentence that ends in the answer
        text, answer, rest = reply.rstrip(".").rpartition(f" {entry.answers[0].rstrip('.')}")
        if rest or not answer:
            return Fault.UNFIT
    if _bag(text) == _bag(entry.text):  # in another order, "Rain absorbs soil", it is no rewording either
        return Fault.ECHOED
    said, meant = set(_stems(text)), set(_stems(entry.text))
    says_less = said < meant or not _topics(entry) <= said
    gives_away = any(_stems(answer) and set(_stems(answer)) <= said - meant for answer in entry.answers)
    return Fault.UNFIT if says_less or gives_away or _is_negated(text) != _is_negated(entry.text) else text


def _punctuated_like(original: str, sentence: str) -> str:
    return sentence.rstrip(".") + "." * original.endswith(".")


def _topics(entry: Entry) -> set[str]:
    """The things that an entry is about, a word for each."""
    heads = (_head(entry.text[slice(*span)], role) for role, span in entry.roles.items() if role != "verb")
    return set(heads) - {""}


def _head(phrase: str, role: Role) -> str:
    stems = list(_stems(phrase)) or [""]
    return stems[0 if role == "verb" else -1]


def _stem(key: str) -> str:
    return base(base(key, "noun"), "verb")


def _stems(text: str) -> Counter[str]:
    return Counter(_stem(word.key) for word in split(text) if word.is_content)


def _bag(text: str) -> list[str]:
    return sorted(_stem(word.key) for word in split(text) if word.key[0].isalnum() and word.key not in ARTICLES)


def _is_negated(text: str) -> bool:
    return any(word.key in _NEGATIONS or word.key.endswith("n't") for word in split(text))
