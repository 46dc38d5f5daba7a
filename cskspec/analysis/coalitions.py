"""The game that the words of a text play: which shortened texts to score, and what each word is then worth."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from cskspec.analysis.remembering import Array
from cskspec.analysis.shapley import Design, design_for
from cskspec.english.words import Word, split

MAX_PLAYERS = 64  # in a longer text, neighbouring words play as one and share what they earn
_EXACT_PLAYERS = 6
_EVALUATIONS_PER_PLAYER, _LEAST_EVALUATIONS = 4, 48
_NOTHING = "..."  # what is asked when nothing is left
_GAP = re.compile(r" +(?= |[.,;:!?](?!\w))")


def words_of(text: str) -> list[Word]:
    """A possessive ending belongs to its word. Punctuation is no player, and always stays."""
    words: list[Word] = []
    for word in split(text):
        if word.key == "'s" and words and words[-1].end == word.start:
            words[-1] = words[-1]._replace(end=word.end)
        elif any(map(str.isalnum, word.text)):
            words.append(word)
    return words


def evaluations_for(words: int) -> int:
    """How many texts are scored. It is `2 ** words` where the values are exact."""
    players = min(words, MAX_PLAYERS)
    return 1 << players if players <= _EXACT_PLAYERS else max(_LEAST_EVALUATIONS, _EVALUATIONS_PER_PLAYER * players)


@dataclass(frozen=True)
class Plan:
    text: str
    words: list[Word]
    design: Design

    def texts(self) -> Iterator[str]:
        """For each coalition, the text with the other words deleted."""
        for present in self.design.coalitions[:, self._players]:
            yield keeping(self.text, self.words, present.tolist())

    def values(self, scores: Array) -> Array:
        """`[texts, choices]` -> `[words, choices]`"""
        players = self._players
        values: Array = (self.design.weights @ log_odds(scores))[players] / np.bincount(players)[players, None]
        return values

    @property
    def _players(self) -> np.ndarray:
        """Each word's."""
        return np.arange(len(self.words)) * len(self.design.weights) // max(1, len(self.words))


def plan_for(text: str) -> Plan:
    words = words_of(text)
    return Plan(text, words, design_for(min(len(words), MAX_PLAYERS), evaluations_for(len(words))))


def keeping(text: str, words: list[Word], present: list[bool]) -> str:
    if all(present):
        return text
    pieces, copied = [], 0
    for word, is_present in zip(words, present, strict=True):
        if not is_present:
            pieces.append(text[copied : word.start])
            copied = word.end
    left = _GAP.sub("", "".join(pieces) + text[copied:])
    return left.lstrip(" .,;:!?").strip() or _NOTHING


def log_odds(scores: Array) -> Array:
    """`[texts, choices]`: of each choice against all the others. Unlike a probability, it does not saturate."""
    others = np.where(np.eye(scores.shape[1], dtype=bool), -np.inf, scores[:, None, :].astype(float))
    odds: Array = scores - logsumexp(others, axis=2)
    return odds
