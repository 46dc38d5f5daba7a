"""A spec as it is written. YAML, the DSL and Python all make this one model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PrivateAttr, Tag, model_validator

from cskspec.spec.document import Document
from cskspec.spec.edit import Edit
from cskspec.spec.entry import Match, Probe, QuestionFormat
from cskspec.spec.family import FamilyDescription
from cskspec.spec.fields import Many, MaybeBlank, Section, Several, Text, Texts, Truth, invalid, read_truth
from cskspec.spec.gates import Require


class ModelRef(Section):
    name: Text
    """A folder, relative to the spec, or a hub id."""
    revision: Text | None = None
    """A hub branch, tag or commit. A commit keeps the model from changing under its patch."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """By default, the checkpoint's own."""
    family: FamilyDescription | None = None
    """Where the model keeps its parts. Only a family that cskspec does not list needs this."""


class Labels(Section):
    true: Text
    """The continuation that calls a statement true, with any space before it."""
    false: Text
    """The continuation that calls a statement false, with any space before it."""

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
    """Whose turn it is."""
    content: Text
    """What is said in the turn."""


def _has_one_slot(template: str) -> str:
    if template.count("{statement}") != 1:
        raise invalid("bad-template", "a template must hold {statement} exactly once", 'For example: "{statement}:".')
    return template


class Task(Section):
    """How entries are put to the model. An entry may override any of these."""

    template: Annotated[Text, AfterValidator(_has_one_slot)] | None = None
    """For statements. By default the one that `finetune` saved with the model, else "{statement}:"."""
    labels: Labels | None = None
    """The two continuations that are compared after a statement. By default the model's, else " True" and " False"."""
    chat: Annotated[Literal["auto", True, False], BeforeValidator(read_truth)] | None = None
    """By default (`auto`), the tokenizer's chat template is used if it has one."""
    system: MaybeBlank | None = None
    """A system prompt. An empty one removes it for an entry."""
    messages: Several[Message] | None = None
    """The turns before the entry's own."""
    format: QuestionFormat | None = None
    """How a question and its choices are written into the prompt. By default (`auto`), as suits the model."""


class Options(Task):
    """What an entry may set, and a data file may set for all its rows."""

    token: Literal["subject", "verb", "object", "last", "auto"] | None = None
    """Under `fix`: where the edit is made, in place of `edit.token`."""
    match: Match | None = None
    """For a completion: whether what the model writes must be the answer (the default), start with it or hold it."""
    kind: Probe | None = None
    """Under `test`: the rule that it is scored by, and the metric that it counts toward."""


class Item(Options):
    """One statement, completion or question."""

    statement: Text | None = None
    """Something true or false. Brackets mark its roles, as in "[Soil] [absorbs] [oil]"."""
    prompt: Text | None = None
    """Text that the model continues or, with `choices`, a question."""
    choices: Texts = ()
    """The answers to a question, of which the right one must be the likeliest."""
    label: Truth | None = None
    """Whether the statement is true. Under `keep` and `test`, by default whatever the model says today."""
    answer: Texts = ()
    """The answer to teach, then any others that count as right."""
    rival: Text | None = None
    """For a test of efficacy, generalisation, specificity or portability: what its answer must be likelier than."""
    subject: MaybeBlank | None = None
    """The words of the text that are its subject."""
    verb: MaybeBlank | None = None
    """The words of the text that are its verb."""
    object: MaybeBlank | None = None
    """The words of the text that are its object."""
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
    """A path, relative to the spec."""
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
    """Of the spec language."""
    model: Annotated[ModelRef, BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)]
    """The model to edit: a folder relative to the spec, or a hub id, or the long form with `name`."""
    base: Texts = ()
    """Earlier patches, oldest first. The new one goes on top of them, and keeps the statements in their locks."""
    task: Task = Field(default_factory=Task)
    """How entries are put to the model."""
    fix: Entries
    """What must become so."""
    keep: Entries = ()
    """What must stay so. The solver sees these."""
    test: Entries = ()
    """Scored only. The solver never sees these."""
    edit: Edit = Field(default_factory=Edit)
    """Where to edit, by which method, and the method's settings."""
    require: Require = Field(default_factory=Require)
    """The gates that the patch must pass, as 95% or 0.95. A key replaces only its own default."""

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @model_validator(mode="before")
    @classmethod
    def _fill_empty_sections(cls, given: Any) -> Any:
        """A heading with nothing under it, as when its lines are commented out, is an empty section."""
        if not isinstance(given, dict):
            return given
        empty: dict[str, Any] = {"task": {}, "fix": (), "keep": (), "test": (), "edit": {}, "require": {}}
        return {key: empty.get(key) if value is None else value for key, value in given.items()}
