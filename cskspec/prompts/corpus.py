"""General text, which the model writes itself, so that a compile needs no corpus and no network."""

import math
import random
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import cycle, islice

import torch

from cskspec.engine import team
from cskspec.engine.decoding import continuations, sampler
from cskspec.engine.forest import Tokens
from cskspec.engine.model import Model
from cskspec.prompts.encoder import Encoder

LENGTH = 64  # tokens in a text
TOKENS_PER_KEY_UNIT = 10  # more no longer improves the key statistics
HELD_OUT_TEXTS = 32
_JOINED = (1, 1, 2, 4, 8, 16)  # texts in each passage, in turn
_OPENING = 8
_BATCH = 272


class Corpus:
    def __init__(self, model: Model, encoder: Encoder, users_text: str | None = None) -> None:
        self._model, self._encoder, self._users_text = model, encoder, users_text
        self.runner = model.fast  # what is cached under `key` must be measured with this
        self._length = min(LENGTH, encoder.limit)
        self._count = math.ceil(TOKENS_PER_KEY_UNIT * model.fast.key_width() / self._length)
        self.key = model.lasting_key("corpus", self._length, self._count, HELD_OUT_TEXTS, _JOINED, users_text)

    @cached_property
    def texts(self) -> list[Tokens]:
        """What solvers may use: the user's text if there is any, made up to size with the model's."""
        own = self._written[HELD_OUT_TEXTS:]
        if not self._users_text:
            return own
        start, tokens = self._encoder.start, self._encoder.plain(self._users_text)
        step = self._length - len(start)
        pieces = [(*start, *tokens[first : first + step]) for first in range(0, len(tokens) - 1, step)]
        random.Random(0).shuffle(pieces)  # a long file is sampled evenly
        return [*pieces, *own][: self._count]

    def snippets(self, count: int, length: int) -> Sequence[Tokens]:
        """A little text, for a caller that has no use for the rest."""
        return self._write(min(length, self._length), (0, count))

    @cached_property
    def passages(self) -> list[Tokens]:
        """`texts`, joined to several lengths: a model's keys depend on how far into its context they stand."""
        return self._joined(self.texts)

    @property
    def openings(self) -> list[Tokens]:
        """Pieces of `texts`, each as short as a statement and standing at the start of the context."""
        start, firsts = self._encoder.start, range(0, self._length // 2, _OPENING)
        pieces = (text[len(start) + first :][:_OPENING] for text in self.texts for first in firsts)
        return [(*start, *piece) for piece in pieces if piece]

    @property
    def held_out(self) -> list[Tokens]:
        """What the perplexity gate is measured on. No solver may use it."""
        return self._joined(self._written[:HELD_OUT_TEXTS])

    def _joined(self, texts: list[Tokens]) -> list[Tokens]:
        start, rest, passages = self._encoder.start, iter(texts), []
        for count in cycle(_JOINED):
            if not (group := list(islice(rest, min(count, self._encoder.limit // self._length)))):
                break
            passages.append((*start, *(token for text in group for token in text[len(start) :])))
        return passages

    def prose(self) -> str:
        """A source of names and words."""
        return "\n".join(map(self._encoder.text, self._written[HELD_OUT_TEXTS:]))

    def prefixes(self, count: int) -> list[str]:
        """Ten tokens of text each, to stand before a prompt."""
        skip = len(self._encoder.start) + 1  # the first token was drawn at random, and is often half a word
        pieces = (self._encoder.text(text[skip : skip + 10]) for text in self._written[HELD_OUT_TEXTS:][:count])
        return [" ".join(piece.replace("\ufffd", "").split()) for piece in pieces]

    @cached_property
    def _written(self) -> list[Tokens]:
        count = HELD_OUT_TEXTS + self._count

        def write() -> dict[str, torch.Tensor]:
            sizes = [len(part) for part in torch.arange(count).chunk(math.ceil(count / _BATCH))]
            parts = team.each(partial(self._write, self._length), list(enumerate(sizes)), "Writing general text")
            return {"tokens": torch.tensor([text for part in parts for text in part])}

        stored = team.cached("text", self._model.lasting_key("text", self._length, count), write)
        return [tuple(text) for text in stored["tokens"].tolist()]

    def _write(self, length: int, job: tuple[int, int]) -> Sequence[Tokens]:
        seed, count = job
        encoder = self._encoder
        # A model that was fine-tuned on labels alone would write nothing but labels.
        banned = [*encoder.special, *encoder.stops, *encoder.label_tokens]
        allowed = sorted(set(range(encoder.vocabulary)) - set(banned))
        prompts = [(*encoder.start, token) for token in random.Random(seed).choices(allowed, k=count)]
        lengths = [length - len(prompt) for prompt in prompts]
        written = continuations(self._model.fast, prompts, lengths, sampler(seed, banned))
        return [prompt + text for prompt, text in zip(prompts, written, strict=True)]
