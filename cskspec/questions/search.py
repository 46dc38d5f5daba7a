"""Finding questions by their words, and by patterns such as `many NOUN`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from cskspec.english.words import Word, split
from cskspec.errors import Diagnostic, SpecError
from cskspec.knowledge import term
from cskspec.questions.question import Question
from cskspec.questions.tags import TAGS, tag
from cskspec.spec.entry import Span

ANY = "*"
MAX_QUERY_WORDS = 100


class WordSearch:
    """A query is a run of words in any inflection, tags in capitals, and `*` for any one word.

    Punctuation separates runs that must all occur. Making one tags every text; after that threads may share it.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        places: dict[str, list[int]] = defaultdict(list)
        rows: list[tuple[int, bool, int, int]] = []  # each place's question, whether in a choice, and characters
        for index, question in enumerate(questions):
            for part, text in enumerate((question.text, *(question.choices if question.kind == "question" else ()))):
                words = split(text)
                for word, word_tag in zip(words, tag(words), strict=True):
                    if _is_word(word):
                        for feature in {ANY, word_tag, *_forms(word)}:
                            places[feature].append(len(rows))
                    rows.append((index, part > 0, word.start, word.end))
                rows.append((index, part > 0, 0, 0))  # a gap, so that no run reaches into the next text
        self._count = len(questions)
        self._places = {feature: np.array(listed) for feature, listed in places.items()}
        self._owner, self._in_choice, self._start, self._end = np.array(rows, np.int32).reshape(-1, 4).T

    def find(self, query: str, choices: bool = True) -> list[int]:
        """The places of the questions that match, in order; all for an empty query. `choices` searches those too."""
        matching = np.ones(self._count, bool)
        for run in _runs(query):
            starts = self._starts(run)
            owners = self._owner[starts if choices else starts[self._in_choice[starts] == 0]]
            matching &= np.bincount(owners, minlength=self._count) > 0
        return [int(index) for index in matching.nonzero()[0]]

    def spans(self, query: str, index: int) -> list[Span]:
        """What the query matches in the text of one question."""
        spans = set()
        for run in _runs(query):
            starts = self._starts(run)
            for first in starts[(self._owner[starts] == index) & (self._in_choice[starts] == 0)]:
                spans.add(Span(int(self._start[first]), int(self._end[first + len(run) - 1])))
        return sorted(spans)

    def _starts(self, run: list[set[str]]) -> NDArray[np.intp]:
        shifted = (np.roll(self._having(features), -offset) for offset, features in enumerate(run))
        return np.flatnonzero(reduce(np.logical_and, shifted))

    def _having(self, features: set[str]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self._owner), bool)
        for feature in features & self._places.keys():
            mask[self._places[feature]] = True
        return mask


def _runs(query: str) -> list[list[set[str]]]:
    """For each word of each run, the features of which a matching word has one."""
    words = split(query)
    if len(words) > MAX_QUERY_WORDS:
        raise SpecError(Diagnostic("too-large", f"the query has more than {MAX_QUERY_WORDS} words", "Shorten it."))
    runs: list[list[set[str]]] = [[]]
    for word in words:
        if word.text in (ANY, *TAGS):
            runs[-1].append({word.text})
        elif _is_word(word):
            runs[-1].append(_forms(word))
        else:
            runs.append([])
    return [run for run in runs if run]


def _forms(word: Word) -> set[str]:
    return {word.key, term(word.key) or word.key}


def _is_word(word: Word) -> bool:
    return word.key[-1].isalnum()
