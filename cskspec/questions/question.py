"""A multiple-choice question or a true-or-false statement, as one record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.knowledge import find_phrase
from cskspec.spec.data import as_item
from cskspec.spec.entry import ROLES, Entry, Framing, Role, Span
from cskspec.spec.lowering import frame, lower
from cskspec.spec.schema import DataFile, Item, Task
from cskspec.storage import cache

TRUTHS = ("true", "false")  # a statement's choices
MAX_CHOICES = 100
MAX_LENGTH = 10_000  # characters in the text, in a choice and in the concept


@dataclass(frozen=True, slots=True)
class Question:
    id: str  # from the text, choices and answers, whatever their order and their place in the file
    kind: Literal["question", "statement"]
    text: str
    choices: tuple[str, ...]  # without repeats
    answers: tuple[str, ...]  # the choices that count as right, the first being the one to teach
    concept: str | None  # the question concept, where the data gives one
    roles: Mapping[Role, Span] = field(hash=False)  # as given; the subject is otherwise where the concept stands
    location: Location
    row: Item = field(repr=False, compare=False)  # as the file has it

    @property
    def answer(self) -> int:
        """The place of the right choice."""
        return self.choices.index(self.answers[0])

    def to_entry(self, task: Task) -> Entry:
        """As the compiler would read it under `fix`."""
        return _lowered(self.row, frame(task, Framing()), self.location)

    def to_row(self, subject: Span | None = None) -> dict[str, Any]:
        """The row of a data file that demands the right answer. `subject` serves if the data marks none."""
        if self.kind == "statement":
            row: dict[str, Any] = {"statement": self.text, "label": self.answer == 0}
        else:
            row = {"prompt": self.text, "choices": self.choices, "answer": self.answers}
        roles: dict[Role, Span] = {"subject": subject, **self.roles} if subject else dict(self.roles)
        row.update((role, self.text[slice(*span)]) for role, span in roles.items())
        return row | ({"also": self.row.also} if self.row.also else {}) | self._settings()

    def to_item(self, subject: Span | None = None) -> Item:
        """The same as an entry of a spec."""
        row = self.to_row(subject)
        if row.keys().isdisjoint(ROLES):
            row["statement" if self.kind == "statement" else "prompt"] = _literal(self.text)
        if self.row.also:
            row["also"] = [_literal(wording) for wording in self.row.also]
        return Item(**row)

    def edited(self, text: str, choices: Sequence[str] | None = None, answer: str | None = None) -> "Question":
        """The question as a user has changed it. A choice that is rewritten in its place stays the right one."""
        choices = self.choices if choices is None else [choice.strip() for choice in choices]
        answers = [each for each in self.answers if each in choices]
        if answer and [answer] != answers[:1]:  # otherwise the other right answers stay right
            answers = [answer]
        if not answers and len(choices) == len(self.choices):
            answers = [choices[self.answer]]
        fields = self._settings()
        for role, (start, end) in self.roles.items():
            if span := find_phrase(text, self.text[start:end]):
                fields[role] = text[slice(*span)]
        if self.kind == "statement":
            fields |= {"statement": text, "label": answer or self.answers[0]}
        else:
            fields |= {"prompt": text, "choices": choices, "answer": answers}
        still_there = self.concept and (text == self.text or find_phrase(text, self.concept))
        return make_question(fields, self.concept if still_there else None, self.location)

    def _settings(self) -> dict[str, Any]:
        """What else the row says, such as a template or a system prompt."""
        content = {"statement", "label", "prompt", "choices", "answer", "also", *ROLES}
        return self.row.model_dump(exclude_unset=True, exclude=content)


def make_question(fields: dict[str, Any], concept: str | None, location: Location) -> Question:
    """From an entry's keys, checked as a row of a data file under `fix` is."""
    row = as_item(fields, location)
    entry = _lowered(row, Framing(), location)
    if entry.kind == "completion":
        hint = "Give it `choices`, with | between them, or make it a `statement` with a `label`."
        raise SpecError(Diagnostic("bad-entry", f"{entry.text!r} has no choices", hint, location))
    if len(entry.choices) > MAX_CHOICES or max(map(len, (entry.text, concept or "", *entry.choices))) > MAX_LENGTH:
        message = f"this entry has over {MAX_CHOICES} choices, or a text of over {MAX_LENGTH:,} characters"
        raise SpecError(Diagnostic("too-large", message, "Shorten it.", location))

    choices, answers = entry.choices or TRUTHS, entry.answers or (TRUTHS[not entry.label],)
    roles = dict(entry.roles)
    if "subject" in roles:
        concept = concept or entry.text[slice(*roles["subject"])]
    elif concept and (span := find_phrase(entry.text, concept)):
        roles["subject"] = span
    task = row.model_dump(include=set(Task.model_fields), exclude_none=True)
    identity = cache.key(entry.kind, entry.text, sorted(choices), sorted(answers), task)[:16]
    return Question(identity, entry.kind, entry.text, choices, answers, concept, roles, location, row)


def _lowered(row: Item, framing: Framing, location: Location) -> Entry:
    return lower(row, "fix", framing, lambda *_: location, DataFile(file=location.file))


def _literal(text: str) -> str:
    """In a spec, single brackets would mark roles."""
    return text.replace("[", "[[").replace("]", "]]")
