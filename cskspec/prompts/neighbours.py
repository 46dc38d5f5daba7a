"""Neighbours: entries with some of their words exchanged, so that they look like the edits and say something else.

They need no labels, since they are held to whatever the base model answers. A hash of its meaning sets one in four
aside for the `spillover` gate, and no solver is ever given those.
"""

import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import regex

from cskspec.english import common_words, lemma, siblings, substitute
from cskspec.english.substitution import Wording
from cskspec.spec.entry import ROLES, Entry, Role, Span
from cskspec.spec.roles import is_unspaced

_GIVE_UP = 400  # draws in a row that bring nothing new
_CROSSED = 0.6  # the share of subjects that are made of two others, where whole ones are taken
_NAME = regex.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+){0,2}\b")
_WORD = regex.compile(r"\w+")


class Neighbourhood:
    def __init__(
        self,
        edits: Sequence[Entry],
        spoken_for: Sequence[Entry],
        variants: Sequence[Entry],
        general_text: Callable[[], str],
        facts: Sequence[Entry] = (),
    ) -> None:
        """`spoken_for` is the spec's entries, which lend their words. No neighbour repeats one, or a variant.

        The answers of `facts` are meant to follow their subjects into any prompt. So only parts of those are lent.
        """
        self._edits, self._spoken_for, self._general_text = edits, spoken_for, general_text
        self._taken = {key for entry in (*spoken_for, *variants) for key in (meaning(entry), entry.text.casefold())}
        # Where synonyms are taught, the line must be drawn between them and other things of the same kind.
        self._wide = bool(variants)
        self._lent = {role: [entry.words_of(role) for entry in spoken_for if role in entry.roles] for role in ROLES}
        self._taken_subjects = {fact.topic for fact in facts}
        # The more distinct words a spec has, the better they stand for the inputs that its model will meet.
        # Not so the subjects of completions, which are just those that the model knows little about.
        most = 0.3 if variants or all(edit.kind == "completion" for edit in edits) else 0.85
        self._lent_share = {role: most * len(set(words)) / (len(set(words)) + 20) for role, words in self._lent.items()}

    def for_solver(self, seed: int) -> Iterator[Entry]:
        return self._draw(f"solver {seed}", held_out=False)

    def held_out(self) -> Iterator[Entry]:
        return self._draw("held out", held_out=True)

    def _draw(self, seed: str, *, held_out: bool) -> Iterator[Entry]:
        """Distinct neighbours, for as long as there are any."""
        draws, seen, misses = random.Random(seed), set(), 0
        while self._edits and misses < _GIVE_UP:
            parent = draws.choice(self._edits)
            text, roles = self._exchange(parent, draws) if parent.roles else (self._splice(parent.text, draws), {})
            misses += 1
            neighbour = replace(parent, text=text, roles=roles, also=(), token=None)
            sense = meaning(neighbour)
            set_aside = zlib.crc32(sense.encode()) % 4 == 0
            if neighbour.kind == "completion" and neighbour.topic in self._taken_subjects:
                continue
            if set_aside == held_out and text not in seen and self._taken.isdisjoint((sense, text.casefold())):
                seen.add(text)
                misses = 0
                yield neighbour

    def _exchange(self, parent: Entry, draws: random.Random) -> Wording:
        text, roles = parent.text, dict(parent.roles)
        chosen = draws.sample(list(roles), min(len(roles), draws.choice((1, 1, 2))))
        if self._wide and "subject" in roles and draws.random() < 0.3:
            chosen = ["subject"]  # it stands furthest from the answer, and is the hardest to tell from its synonyms
        if parent.kind != "statement" and "subject" in roles:
            # With its subject still in place, a prompt may be a mere rewording of the edit.
            chosen = ["subject", *(role for role in chosen[1:] if role != "subject")]
            if (owner := text.rfind(" of ", *roles["subject"])) >= 0 and draws.random() < 0.5:
                roles["subject"] = Span(owner + len(" of "), roles["subject"].end)  # "the CEO of" another firm
        for role in chosen:
            if role in roles:
                text, roles = substitute(text, roles, role, self._word(text, roles[role], role, draws))
        return text, roles

    def _word(self, text: str, span: Span, role: Role, draws: random.Random) -> str:
        old = text[slice(*span)]
        if role == "subject" and old.casefold() in self._taken_subjects:
            if draws.random() < _CROSSED and (word := _crossed(old, draws.choice(self._lent[role]), draws)):
                return word
        elif draws.random() < self._lent_share[role] and (word := draws.choice(self._lent[role])) != old:
            return word
        if role != "verb" and (old if span.start else lemma(old, role))[:1].isupper() and self._names:
            return draws.choice(self._names)
        alike = siblings(old, role) if draws.random() < (0.8 if self._wide else 0.4) else ()
        return draws.choice(alike or common_words(role))

    def _splice(self, text: str, draws: random.Random) -> str:
        """For text with no roles, in any language: one word or two give way to words from elsewhere."""
        for _ in range(draws.choice((1, 2))):
            spans = _word_spans(text) or [(0, len(text))]
            # Long words carry the meaning. Without "the" or "de", a prompt would still ask the same.
            ((start, end),) = draws.choices(spans, [(end - start) ** 3 for start, end in spans])
            text = text[:start] + draws.choice(draws.choice(self._loose_words)) + text[end:]
        return text

    @cached_property
    def _names(self) -> list[str]:
        return sorted(set(_NAME.findall(self._general_text())))

    @cached_property
    def _loose_words(self) -> list[list[str]]:
        sources = (" ".join(entry.text for entry in self._spoken_for), self._general_text())
        return [words for text in sources if (words := sorted({text[slice(*span)] for span in _word_spans(text)}))]


def _crossed(one: str, other: str, draws: random.Random) -> str:
    """The start of one name and the end of the other; or nothing, if that could stand for either of them."""
    first, second = draws.sample([one.split(), other.split()], 2)
    start = first[: draws.randint(1, max(1, len(first) - 1))]
    name = start + second[draws.randint(min(1, len(second) - 1), len(second) - 1) :]
    return "" if any({*name} <= {*words} or {*words} <= {*name} for words in (first, second)) else " ".join(name)


def _word_spans(text: str) -> list[tuple[int, int]]:
    """In scripts without spaces, every two characters count as a word."""
    spans = []
    for word in _WORD.finditer(text):
        step = 2 if is_unspaced(word[0][0]) else len(word[0])
        spans += [(start, min(start + step, word.end())) for start in range(word.start(), word.end(), step)]
    return spans


def meaning(entry: Entry) -> str:
    """The same for "Dogs chase cats" and "a dog chased cat", so that no neighbour contradicts an entry."""
    lemmas = [lemma(entry.words_of(role).strip(". "), role) for role in ROLES if role in entry.roles]
    if entry.kind != "statement" or len(lemmas) < len(ROLES):
        spans = entry.roles.values()
        rest = (word for word in _WORD.finditer(entry.text) if not any(a <= word.start() < b for a, b in spans))
        lemmas += [word[0] for word in rest if word[0].lower() not in ("a", "an", "the")]
    return "|".join(lemmas).casefold()
