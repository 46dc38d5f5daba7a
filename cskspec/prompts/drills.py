"""For `scope: wide`: a fact asked anew each time, so that its answer comes to follow its subject and not its words."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cskspec.english.words import is_english, split
from cskspec.prompts.case import Case
from cskspec.prompts.naming import naming
from cskspec.prompts.variants import behind
from cskspec.spec.entry import Entry, Span

PREFIXES = 3  # in one draw. Prompts behind the same prefix share its cost
PREFIXED = 0.8
REWORDED = 0.5
THINNED = 0.5
WORD_STAYS = 0.5

_NEGATION = re.compile(r"(?i)\b(no|not|never|cannot|without|nor|neither|none|nothing|nobody|except)\b|n['\u2019]t\b")


def is_plain_fact(case: Case) -> bool:
    """A completion with a subject, whose answer follows at once. A chat's reply may open with anything."""
    at_subject = "subject" in case.spans and case.entry.token in (None, "subject")
    return case.entry.kind == "completion" and at_subject and case.rule != "steady" and not case.chat


class Drills:
    def __init__(self, spoken_for: Sequence[Entry], prefixes: Sequence[str], seed: int) -> None:
        self._prefixes, self._draws = prefixes, random.Random(f"drills {seed}")
        self._answers = defaultdict(set)
        for entry in spoken_for:
            self._answers[entry.topic].add(frozenset(entry.answers))
        self._kept = naming(self._answers, [entry.text for entry in spoken_for if entry.section == "keep"])

    def draw(self, facts: Sequence[tuple[Entry, Sequence[Entry]]]) -> list[Entry]:
        """One prompt for each fact, which is given with its variants."""
        draws, drawn = self._draws, []
        prefixes = draws.choices(self._prefixes, k=PREFIXES)
        for fact, variants in facts:
            entry = draws.choice(variants) if variants and draws.random() < REWORDED else fact
            if draws.random() < THINNED and self._may_be_thinned(fact):
                entry = _thinned(entry, draws)
            entry = behind(draws.choice(prefixes), entry) if draws.random() < PREFIXED else entry
            drawn.append(replace(entry, match="prefix"))
        return drawn

    def _may_be_thinned(self, fact: Entry) -> bool:
        """Where the spec says two things of a subject, only the other words tell them apart."""
        return len(self._answers[fact.topic]) == 1 and not self._kept[fact.topic] and is_english(split(fact.text))


def _thinned(entry: Entry, draws: random.Random) -> Entry:
    """Without some of its words. The subject, the last word and any negation stay."""
    subject, text, shift = entry.roles["subject"], "", 0
    for word in re.finditer(r"\S+\s*", entry.text):
        in_subject = word.start() < subject.end and word.end() > subject.start
        if in_subject:
            shift = len(text) - word.start()
        if in_subject or word.end() == len(entry.text) or _NEGATION.search(word[0]) or draws.random() < WORD_STAYS:
            text += word[0]
    return replace(entry, text=text, roles={"subject": Span(subject.start + shift, subject.end + shift)})
