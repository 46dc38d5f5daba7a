"""Entries as the later passes see them: files read, brackets removed, roles located, repeats merged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cskspec.errors import Location

Section = Literal["fix", "keep", "test"]
Kind = Literal["statement", "completion", "question"]
Role = Literal["subject", "verb", "object"]
Token = Literal["subject", "verb", "object", "last"]
Match = Literal["exact", "prefix", "contains"]
QuestionFormat = Literal["auto", "plain", "flan", "unifiedqa"]
PlausibilityKind = Literal[
    "unaffected_subject",
    "unaffected_object",
    "affected_subject",
    "affected_verb",
    "affected_object",
    "affected_paraphrase",
    "affected_reasoning",
]
FactKind = Literal["efficacy", "generalisation", "specificity", "portability"]
Probe = Literal[PlausibilityKind, FactKind]  # what a spec calls a test's `kind`

ROLES: tuple[Role, ...] = ("subject", "verb", "object")


class Span(NamedTuple):
    """Characters `start` to `end` of a text, as a slice."""

    start: int
    end: int


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


class Framing(NamedTuple):
    """How an entry is put to the model: the spec's `task` with the entry's own overrides."""

    # For statements. None takes what `finetune` saved with the model, else the paper's.
    template: str | None = None  # "{statement}" is replaced, never evaluated
    true_label: str | None = None
    false_label: str | None = None
    chat: bool | Literal["auto"] = "auto"
    turns: tuple[Turn, ...] = ()  # the system prompt and earlier messages; the entry's text is the last user turn
    format: QuestionFormat = "auto"  # how a question and its choices are written


@dataclass(frozen=True, slots=True)
class Entry:
    section: Section
    kind: Kind
    text: str  # the statement or the prompt
    location: Location
    roles: Mapping[Role, Span] = field(default_factory=dict)
    label: bool | None = None  # a statement's; None holds whatever the model says today
    answers: tuple[str, ...] = ()  # accepted answers, the first being the one to teach; empty as for `label`
    choices: tuple[str, ...] = ()  # a question's, without repeats
    match: Match = "exact"
    token: Token | None = None  # None follows `edit.token`
    framing: Framing = field(default_factory=Framing)
    also: tuple["Entry", ...] = ()  # other wordings, each with this entry's label or answers
    held_out: bool = True  # False for a `test` entry that also stands in `fix`, `also` or `keep`
    probe: Probe | None = None
    rival: str | None = None  # the answer that a fact probe's own is compared with
    times: int = 1  # how many repeats were merged into it
    inherited: bool = False  # a `keep` entry that comes from an earlier patch's lock

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or bool(self.answers)

    def words_of(self, role: Role) -> str:
        return self.text[slice(*self.roles[role])]

    @property
    def topic(self) -> str:
        """Its subject in any case of letters, or nothing."""
        return self.words_of("subject").casefold() if "subject" in self.roles else ""
