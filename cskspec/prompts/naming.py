"""Which texts name which subjects."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import regex

from cskspec.spec.roles import is_unspaced


def naming(subjects: Iterable[str], texts: Sequence[str]) -> dict[str, list[int]]:
    """For each subject, the texts that hold it as whole words, in any case of letters: "oil", but not "soil"."""
    by_words, lengths = defaultdict(list), defaultdict(set)
    found: dict[str, list[int]] = {subject: [] for subject in subjects}
    for subject in found:
        if words := _words(subject):
            by_words[words].append(subject)
            lengths[words[0]].add(len(words))
    for index, words in enumerate(map(_words, texts)):
        runs = {words[at : at + length] for at, word in enumerate(words) for length in lengths.get(word, ())}
        for run in runs & by_words.keys():
            for subject in by_words[run]:
                found[subject].append(index)
    return found


def _words(text: str) -> tuple[str, ...]:
    """A mark counts as a word, and so does each character of a script without spaces."""
    runs = regex.findall(r"\w+|\S", text.casefold())
    return tuple(word for run in runs for word in (run if any(map(is_unspaced, run)) else [run]))
