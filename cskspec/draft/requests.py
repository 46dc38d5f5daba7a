"""What to ask about each `fix` entry: one word, one rewording or one reason at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from cskspec.draft import lessons
from cskspec.draft.lessons import Lesson
from cskspec.english import lemma, with_roles
from cskspec.english.forms import is_name
from cskspec.english.words import ARTICLES
from cskspec.spec.entry import ROLES, Entry, Role

PARAPHRASE, REASONING = "affected_paraphrase", "affected_reasoning"


class Request(NamedTuple):
    source: Entry
    probe: str  # the kind of test entry that a reply becomes
    lesson: Lesson
    parts: tuple[str, ...]  # of the lesson's question
    role: Role | None = None  # that the reply is to fill; None when the reply is a whole text

    @property
    def question(self) -> str:
        return self.lesson.question.format(*self.parts)

    @property
    def is_affected(self) -> bool:
        return not self.probe.startswith("unaffected")

    @property
    def length(self) -> int:
        """The most tokens in a reply. A rewording grows with what it rewords."""
        return self.lesson.length + (2 * len(self.parts[-1].split()) if self.probe == PARAPHRASE else 0)


def requests_for(entry: Entry) -> Iterator[Request]:
    """A prompt has no claim to give reasons for, and its verb and object lead into its answer, so they stay."""
    entry = with_roles(entry, "subject")
    for role in ROLES if entry.kind == "statement" else ROLES[:1]:
        if role in entry.roles:
            yield from _replacements(entry, role)

    claim = entry.text.rstrip(". ")
    if entry.kind == "statement":
        yield Request(entry, PARAPHRASE, lessons.REWORDED_SENTENCE, (f"{claim}.",))
        things = [_phrase(entry, role) for role in entry.roles if role != "verb"]
        for thing in things or ["the things in it"]:
            yield Request(entry, REASONING, lessons.PROPERTY, (claim, str(entry.label).lower(), thing))
    elif claim.endswith("?"):
        yield Request(entry, PARAPHRASE, lessons.REWORDED_QUESTION, (claim,))
    else:
        answer = entry.answers[0].rstrip(".")
        yield Request(entry, PARAPHRASE, lessons.REWORDED_OPENING, (answer, f"{claim} {answer}."))


def _replacements(entry: Entry, role: Role) -> Iterator[Request]:
    start, end = entry.roles[role]
    word = entry.text[start:end]
    named = role != "verb" and is_name(word)
    if role != "verb":
        gapped = f"{entry.text[:start]}___{entry.text[end:]}"
        lesson = lessons.OTHER_NAME if named else lessons.UNRELATED_NOUN
        yield Request(entry, f"unaffected_{role}", lesson, (gapped, word if named else word.lower()), role)
    if not named:  # a name has no synonyms
        lesson = lessons.SIMILAR_VERBS if role == "verb" else lessons.SIMILAR_NOUNS
        yield Request(entry, f"affected_{role}", lesson, (lemma(word, role),), role)


def _phrase(entry: Entry, role: Role) -> str:
    """A role's words with their article, as they would stand inside a sentence."""
    start, end = entry.roles[role]
    word, before = entry.text[start:end], entry.text[:start].lower().split()[-1:]
    return " ".join([*ARTICLES.intersection(before), word if is_name(word) else word.lower()])
