"""Strangers: made-up questions that have nothing in common with the edits but their form.

Where a prompt lists its choices, all of an edit's neighbours repeat that list. They would leave a solver free to move
every question that has other choices, which is every other question.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cskspec.english import common_words, content_words
from cskspec.english.wordnet import glosses
from cskspec.prompts.encoder import Encoder
from cskspec.spec.entry import Entry


def strangers(edits: Sequence[Entry], encoder: Encoder, seed: int) -> Iterator[Entry]:
    """Without end if any edit's prompt lists its choices, and otherwise none."""
    draws, listed = random.Random(f"strangers {seed}"), list(filter(encoder.lists_choices, edits))
    while listed:
        yield _stranger(draws.choice(listed), draws)


def _stranger(like: Entry, draws: random.Random) -> Entry:
    """Its answer is a stand-in."""
    text = _emptied(like.text, draws) if draws.random() < 0.5 else draws.choice(glosses())[:-1] + " what?"
    choices = tuple(dict.fromkeys(_phrase(draws) for _ in range(len(like.choices) + 2)))[: len(like.choices)]
    return replace(like, text=text, roles={}, choices=choices, answers=choices[:1])


def _emptied(text: str, draws: random.Random) -> str:
    """With other content words."""
    for start, end in reversed(content_words(text)):
        text = text[:start] + _word(draws) + text[end:]
    return text


def _phrase(draws: random.Random) -> str:
    return " ".join(_word(draws) for _ in range(draws.choice((1, 1, 2))))


def _word(draws: random.Random) -> str:
    if draws.random() < 0.5:
        return draws.choice(common_words("object"))
    text = draws.choice(glosses()).lower()
    return text[slice(*draws.choice(content_words(text) or [(0, len(text))]))]
