"""For `scope: wide`: a fact asked anew each time, so that its answer comes to follow its subject and not its words."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from cskspec.english.words import split
from cskspec.prompts.case import Case
from cskspec.prompts.variants import behind
from cskspec.spec.entry import Entry, Span

PREFIXES = 3  # in one draw. Prompts behind the same prefix share its cost
PREFIXED = 0.8
REWORDED = 0.5
THINNED = 0.5
WORD_STAYS = 0.5

_NEGATIONS = ("no", "not", "never", "cannot", "without", "nor", "except")


def is_plain_fact(case: Case) -> bool:
    """A completion with a subject, whose answer follows at once. A chat's reply may open with anything."""
    return case.entry.kind == "completion" and "subject" in case.spans and case.rule != "steady" and not case.chat


class Drills:
    def __init__(self, spoken_for: Sequence[Entry], prefixes: Sequence[str], seed: int) -> None:
        self._prefixes, self._draws = prefixes, random.Random(f"drills {seed}")
        self._mentions = Counter(_subject(entry) for entry in spoken_for if "subject" in entry.roles)

    def draw(self, facts: Sequence[tuple[Entry, Sequence[Entry]]]) -> list[Entry]:
        """One prompt for each fact, which is given with its variants."""
        draws, drawn = self._draws, []
        prefixes = draws.choices(self._prefixes, k=PREFIXES)
        for fact, variants in facts:
            entry = draws.choice(variants) if variants and draws.random() < REWORDED else fact
            # Where the spec says two things of a subject, only the other words tell them apart.
            if self._mentions[_subject(fact)] == 1 and draws.random() < THINNED:
                entry = _thinned(entry, draws)
            entry = behind(draws.choice(prefixes), entry) if draws.random() < PREFIXED else entry
            drawn.append(replace(entry, match="prefix"))
        return drawn


def _subject(entry: Entry) -> str:
    return entry.text[slice(*entry.roles["subject"])].casefold()


def _thinned(entry: Entry, draws: random.Random) -> Entry:
    """Without some of its words. The subject, the last word and any negation stay."""
    subject, words = entry.roles["subject"], split(entry.text)
    text, start, end = "", 0, 0
    for before, word in zip([None, *words], words, strict=False):
        in_subject = word.start < subject.end and word.end > subject.start
        negates = word.key in _NEGATIONS or word.key.endswith("n't")
        if in_subject or negates or word is words[-1] or draws.random() < WORD_STAYS:
            text += entry.text[before.end if before and text else word.start : word.end]
            if in_subject:
                shift = len(text) - word.end
                start, end = subject.start + shift, subject.end + shift
    return replace(entry, text=text + entry.text[words[-1].end :], roles={"subject": Span(start, end)})
