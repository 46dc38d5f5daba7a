"""A spec as it is written. YAML, the DSL and Python all make this one model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PrivateAttr, Tag, model_validator

from cskspec.spec.document import Document
from cskspec.spec.edit import Edit
from cskspec.spec.entry import Match, Probe, QuestionFormat
from cskspec.spec.family import FamilyDescription
from cskspec.spec.fields import Many, MaybeBlank, Section, Text, Texts, Truth, invalid, read_truth
from cskspec.spec.gates import Require


class ModelRef(Section):
    name: Text
    """A folder, relative to the spec, or a hub id."""
    revision: Text | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """By default, the checkpoint's own."""
    family: FamilyDescription | None = None
    """Where the model keeps its parts. Only a family that cskspec does not list needs this."""


class Labels(Section):
    true: Text
    false: Text

    @model_validator(mode="before")
    @classmethod
    def _name_keys(cls, given: Any) -> Any:
        """`True` and "TRUE" name the same field as "true"."""
        if isinstance(given, dict):
            named = {str(key).lower(): text for key, text in given.items()}
            return named if named.keys() == {"true", "false"} and len(given) == 2 else given
        return given

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.true.strip() == self.false.strip():
            raise invalid("bad-labels", "the two labels are the same", "Give `true` and `false` different words.")
        return self


class Message(Section):
    role: Literal["system", "user", "assistant"]
    content: Text


def _has_one_slot(template: str) -> str:
    if template.count("{statement}") != 1:
        raise invalid("bad-template", "a template must hold {statement} exactly once", 'For example: "{statement}:".')
    return template


class Task(Section):
    """How entries are put to the model. An entry may override any of these."""

    template: Annotated[Text, AfterValidator(_has_one_slot)] | None = None
    """For statements. By default the one that `finetune` saved with the model, else "{statement}:"."""
    labels: Labels | None = None
    chat: Annotated[Literal["auto", True, False], BeforeValidator(read_truth)] | None = None
    """By default (`auto`), the tokenizer's chat template is used if it has one."""
    system: MaybeBlank | None = None
    messages: Many[Message] | None = None
    """The turns before the entry's own."""
    format: QuestionFormat | None = None
    """How a question and its choices are written into the prompt. By default (`auto`), as suits the model."""


class Options(Task):
    """What an entry may set, and a data file may set for all its rows."""

    token: Literal["subject", "verb", "object", "last", "auto"] | None = None
    match: Match | None = None
    kind: Probe | None = None
    """Under `test`: the rule that it is scored by, and the metric that it counts toward."""


class Item(Options):
    """One statement, completion or question."""

    statement: Text | None = None
    prompt: Text | None = None
    choices: Texts = ()
    label: Truth | None = None
    answer: Texts = ()
    """The answer to teach, then any others that count as right."""
    rival: Text | None = None
    """For a test of efficacy, generalisation, specificity or portability: what its answer must be likelier than."""
    subject: MaybeBlank | None = None
    verb: MaybeBlank | None = None
    object: MaybeBlank | None = None
    also: Texts = ()
    """Other wordings that must get the same answer."""

    @model_validator(mode="after")
    def _has_one_reading(self) -> Self:
        if (self.statement is None) == (self.prompt is None):
            hint = "Use `statement` for something true or false, and `prompt` for text that the model continues."
            raise invalid("bad-entry", "an entry needs exactly one of `statement` and `prompt`", hint)
        if (self.answer or self.choices) and (self.statement or self.label is not None):
            key = "answer" if self.answer else "choices"
            hint = "A `statement` takes a `label`. A `prompt` takes an `answer`, and perhaps `choices`."
            raise invalid("bad-entry", f"a statement cannot have `{key}`", hint, key)
        return self


class DataFile(Options):
    """Entries from a CSV, TSV, JSON or JSON Lines file."""

    file: Text
    columns: dict[str, Text | None] = Field(default_factory=dict)
    """The column for each field that is not under its own name; null leaves a field unread."""
    first: Annotated[int, Field(ge=1)] | None = None
    """Read only this many records."""
    skip_bad_rows: Truth = False
    """Leave out, and count, the rows that are incomplete or that contradict an earlier entry."""


def _form_of_entry(entry: Any) -> str:
    is_file = "file" in entry if isinstance(entry, dict) else isinstance(entry, DataFile)
    return "<file>" if is_file else "<item>"


def _spell_out_statements(entries: Any) -> Any:
    if not isinstance(entries, list | tuple):
        return entries
    return [{"statement": entry} if isinstance(entry, str) else entry for entry in entries]


Entries = Annotated[
    Many[Annotated[Annotated[Item, Tag("<item>")] | Annotated[DataFile, Tag("<file>")], Discriminator(_form_of_entry)]],
    BeforeValidator(_spell_out_statements),
]


@dataclass(slots=True)
class Origin:
    """Where a spec came from. All origins are equal, so that two specs are equal when they say the same."""

    document: Document = field(default_factory=lambda: Document("<spec>"), compare=False)
    folder: Path = field(default_factory=Path.cwd, compare=False)
    resolved: tuple["Spec", Any] | None = field(default=None, compare=False)  # the spec as loaded, and its program


class Spec(Section):
    version: Annotated[Literal[1], BeforeValidator(lambda given: 1 if given == "1" else given)] = 1
    model: Annotated[ModelRef, BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)]
    task: Task = Field(default_factory=Task)
    fix: Entries
    """What must become so."""
    keep: Entries = ()
    """What must stay so. The solver sees these."""
    test: Entries = ()
    """Scored only. The solver never sees these."""
    edit: Edit = Field(default_factory=Edit)
    require: Require = Field(default_factory=Require)

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @model_validator(mode="before")
    @classmethod
    def _fill_empty_sections(cls, given: Any) -> Any:
        """A heading with nothing under it, as when its lines are commented out, is an empty section."""
        if not isinstance(given, dict):
            return given
        empty: dict[str, Any] = {"task": {}, "fix": (), "keep": (), "test": (), "edit": {}, "require": {}}
        return {key: empty.get(key) if value is None else value for key, value in given.items()}
