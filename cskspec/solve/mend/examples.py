"""What an editor is trained on: edits to any choice, their equivalents, and other entries that must not change."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cskspec.english import content_words, substitute, synonyms, with_roles
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.variants import variants_of
from cskspec.spec.entry import Entry, Span


class Episode(NamedTuple):
    edits: list[Case]
    equivalents: list[Case]
    others: list[Case]


def draw_episode(encoder: Encoder, cases: Sequence[Case], edits: int, draws: random.Random) -> Episode:
    """The wanted choice is drawn at random, so that the editor learns to edit and not the task."""
    drawn = [replace(case, wanted=draws.randrange(len(case.options))) for case in draws.sample(cases, 2 * edits)]
    chosen, others = drawn[:edits], drawn[edits:]
    worded = encoder.any_length([equivalent(case.entry, draws) for case in chosen])
    equivalents = [
        replace(new, wanted=new.names.index(old.names[old.column])) if encoder.fits(new) else old
        for old, new in zip(chosen, worded, strict=True)
    ]
    return Episode(chosen, equivalents, others)


def equivalent(entry: Entry, draws: random.Random) -> Entry:
    """The same question in other words, if we have any, with its choices in another order."""
    text = draws.choice(rewordings_of(entry) or [entry.text])
    return replace(entry, text=text, roles={}, choices=tuple(draws.sample(entry.choices, len(entry.choices))))


def rewordings_of(entry: Entry) -> list[str]:
    """Those that the data gives, those of `scope: wide`, and each content word's closest synonym in its place."""
    texts = [each.text for each in (*entry.also, *variants_of(with_roles(entry, "subject"))[:4])]
    return texts + [text for span in content_words(entry.text) for text in _with_synonym(entry.text, span)]


def _with_synonym(text: str, span: Span) -> list[str]:
    word = text[slice(*span)]
    return [substitute(text, {"object": span}, "object", other)[0] for other in synonyms(word, "object")[:1]]
