"""The one record that statements, completions, questions and chats all become."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from cskspec.engine.forest import Tokens, first_affected, source_length
from cskspec.spec.entry import Entry, Match, Token

# "choice": the wanted option must be the likeliest. "steady": a continuation must keep its probabilities.
Rule = Literal["choice", "steady"] | Match

_TRUNK_UNIT = 128


class End(IntEnum):
    """Stands last in an answer for any token that closes it, so that `30` is not `30,000`. No token is negative."""

    WORD = -1
    NUMBER = -2
    TURN = -3
    PHRASE = -4  # punctuation or a new line, but not the next word


@dataclass(frozen=True, slots=True)
class Case:
    entry: Entry
    prompt: Tokens
    spans: Mapping[Token, range]  # positions in the prompt
    rule: Rule
    options: tuple[Tokens, ...]  # for a choice all that compete; otherwise the answers that are accepted
    names: tuple[str, ...]  # of the options, as text
    wanted: int | None  # None until an unlabelled entry is settled to what the base model says
    chat: bool
    text_start: int  # the position where the entry's own text begins, after any template or earlier turns
    baseline: tuple[float, ...] = ()  # for "steady": the base model's log-probability of each token

    @property
    def answer(self) -> Tokens:
        assert self.wanted is not None, "an unlabelled case must be settled first"
        return self.options[self.wanted]

    @property
    def scored(self) -> tuple[Tokens, ...]:
        """The options whose probabilities decide the margin."""
        return self.options if self.rule == "choice" else (self.answer,)

    @property
    def column(self) -> int:
        """The answer's place in `scored`."""
        return (self.wanted or 0) if self.rule == "choice" else 0

    @property
    def extra_nodes(self) -> int:
        """How many tokens scoring runs beyond the prompt."""
        return sum(len(option) - 1 for option in self.scored)

    @property
    def own_tokens(self) -> int:
        """What it adds to a batch of cases in the same frame."""
        return len(self.prompt) - first_affected(self.prompt, self.text_start) + self.extra_nodes

    @property
    def trunk(self) -> Tokens:
        """Most of a long frame, such as a system prompt. It stops short of where the frame may merge with the text."""
        return (
            ()
            if source_length(self.prompt)
            else self.prompt[: max(0, self.text_start - 2) // _TRUNK_UNIT * _TRUNK_UNIT]
        )

    def token_for(self, token: Token) -> Token:
        """The entry's own choice if it makes one; else `token` if it has that role; else its last role or token."""
        if self.entry.token:
            return self.entry.token
        return token if token in self.spans else next(iter(self.spans))

    def position(self, token: Token) -> int:
        """Where the edit is made: the last token of the role.

        Behind an encoder, `token` decides the stack for all cases alike, since they share one window of layers.
        """
        position = self.spans[self.token_for(token)][-1]
        if source := source_length(self.prompt):
            return source if token == "last" else min(position, source - 1)
        return position
