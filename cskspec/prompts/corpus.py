"""General text, which the model writes itself, so that a compile needs no corpus and no network.

An encoder-decoder model writes only in reply, so each of its texts is a source from WordNet's glosses, and the reply.
"""

import math
import random
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import cycle, islice

import torch

from cskspec.engine import team
from cskspec.engine.decoding import continuations, sampler
from cskspec.engine.forest import Tokens, source_length
from cskspec.engine.model import Model
from cskspec.english.wordnet import glosses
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
        self._count *= len(model.family.stacks)  # an encoder and a decoder each see about half of a text
        self.key = model.lasting_key("corpus", self._length, self._count, HELD_OUT_TEXTS, _JOINED, users_text)

    @cached_property
    def texts(self) -> list[Tokens]:
        """What solvers may use: the user's text if there is any, made up to size with the model's."""
        own = self._written[HELD_OUT_TEXTS:]
        if not self._users_text:
            return own
        tokens = self._encoder.plain(self._users_text)
        step = self._length - len(self._encoder.start) - len(self._encoder.handover)
        pieces = [self._as_text(tokens[first : first + step]) for first in range(0, len(tokens) - 1, step)]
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
        firsts = range(0, self._length // 2, _OPENING)
        pieces = (self._words(text)[first:][:_OPENING] for text in self.texts for first in firsts)
        return [self._encoder.as_prompt(piece) for piece in pieces if piece]

    @property
    def held_out(self) -> list[Tokens]:
        """What the perplexity gate is measured on. No solver may use it."""
        return self._joined(self._written[:HELD_OUT_TEXTS])

    def _as_text(self, words: Tokens) -> Tokens:
        """An encoder reads the first half of `words`."""
        half = (len(words) + 1) // 2
        return self._encoder.as_prompt(words[:half]) + words[half:]

    def _words(self, text: Tokens) -> Tokens:
        """Without the tokenizer's marks, and without a decoder's reply."""
        end = source_length(text) + 1 - len(self._encoder.handover) if self._encoder.handover else None
        return text[len(self._encoder.start) : end]

    def _joined(self, texts: list[Tokens]) -> list[Tokens]:
        if self._encoder.handover:  # its sources are of many lengths as they are
            return texts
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
        # The first token was drawn at random, and is often half a word.
        pieces = (self._encoder.text(self._words(text)[1:11]) for text in self._written[HELD_OUT_TEXTS:][:count])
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
        draws = random.Random(seed)
        if encoder.handover:
            sizes = (draws.randint(length // 4, 3 * length // 4) for _ in range(count))
            cues = [encoder.plain(" ".join(draws.sample(glosses(), 1 + size // 5)))[:size] for size in sizes]
        else:
            cues = [(token,) for token in draws.choices(sorted(set(range(encoder.vocabulary)) - set(banned)), k=count)]
        prompts = list(map(encoder.as_prompt, cues))
        lengths = [length - len(prompt) for prompt in prompts]
        written = continuations(self._model.fast, prompts, lengths, sampler(seed, banned))
        return [prompt + text for prompt, text in zip(prompts, written, strict=True)]
