"""Everything that a compile found out. `report.json` is this record, and every other view is drawn from it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from cskspec.errors import Diagnostic, Location
from cskspec.spec.entry import Kind, Match, Probe, Role, Token

Outcome = Literal[
    "fixed",  # was wrong, is right
    "not_fixed",  # a `fix` or `also` entry that was wrong and still is
    "held",  # was right, is right; under `fix` this reads "right already"
    "broken",  # was right, is wrong
    "still_wrong",  # a `test` entry that was wrong and still is
]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Gate(Record):
    name: str  # a key of `GATES`
    direction: Literal["at_least", "at_most"]
    limit: float
    value: float | None  # None reads "not measured"
    count: int | None = None  # value = count / total, for the gates that are shares
    total: int | None = None
    passed: bool
    written: bool  # by the user, as against a default
    source: Location | None = None  # where it was written


class Score(Record):
    """A figure of the base model and of the patched one. With a limit in the spec, it is also a gate."""

    name: str
    before: float
    after: float
    count: int | None = None  # after = count / total, for the scores that are shares
    total: int | None = None


class Answer(Record):
    text: str  # the label, the choice or the real continuation
    right: bool
    margin: float  # in nats, of the wanted answer over its strongest rival; negative when wrong
    marks: dict[str, float] = Field(default_factory=dict)  # a fact probe's, from 0 to 1 by each of its rules


class Claim(Record):
    """With a row's kind and text, all that a later patch needs in order to keep it."""

    label: bool | None = None  # for an unlabelled statement or question, these are the base model's
    answers: list[str] = []
    choices: list[str] = []
    match: Match = "exact"
    task: int | None = None  # a key of `Report.tasks`; None for the default task


class Row(Record):
    section: Literal["fix", "also", "keep", "test"]
    kind: Kind
    source: Location
    text: str
    wanted: str
    labelled: bool  # False when `wanted` is whatever the base model said
    probe: Probe | None = None  # a test's `kind`
    rival: str | None = None
    roles: dict[Role, str]
    roles_found: bool  # by the compiler, because the entry marks none
    token: Token | None  # where the edit was made; None for rows that were not edited
    before: Answer
    after: Answer
    outcome: Outcome
    held_out: bool  # True only for `test` rows that the solver never saw
    variants: list[str] = []  # the synonyms and rewordings that `scope: wide` added
    inherited: bool = False  # a `keep` row from an earlier patch, whose lock is its `source`
    claim: Claim | None = None  # of the spec's own `fix`, `also` and `keep` rows


class Trace(Record):
    """Average indirect effects on the probability of the answer, with one role's embeddings corrupted."""

    corrupted: Token
    statements: int
    answers: Literal["right", "present"]  # "present" when too few were right, and the model's own were traced
    total_effect: float
    effects: dict[str, list[float]]  # by position, such as "last verb token", in reading order; one value a layer
    flat: bool


class Trial(Record):
    """One candidate that `auto` tried on the spec's own entries."""

    token: Token
    layers: list[int]
    rule: str
    efficacy: float
    damage: float  # share of `keep` entries and neighbours that flipped
    chosen: bool


class Plan(Record):
    """Where to edit. Its fields stand in the report under the same names."""

    token: Token
    layers: list[int]
    why: list[str]
    traces: list[Trace] = []
    trials: list[Trial] = []


class Flip(Record):
    """A generated neighbour that the solver did not see and whose answer changed."""

    text: str
    before: str
    after: str
    near: Location  # the entry that it was made from


class Conflict(Record):
    """An entry that missed its target, and the entries that pull the other way."""

    source: Location
    text: str
    against: list[tuple[Location, str]]


class Report(Record):
    passed: bool
    spec: str
    model: str  # as the spec names it
    method: str
    scope: str
    token: Token
    layers: list[int]
    layer_count: int  # in the model
    why: list[str]  # sentences: how the token and the layers were chosen
    settings: dict[str, JsonValue]  # the method's, resolved
    rank: int  # the largest of any module; 0 for an empty patch
    patch: str  # the file's name
    patch_bytes: int
    digest: str
    base: str  # the base model's fingerprint, with any earlier patches in it
    stack: list[str] = []  # the paths of those patches
    tasks: dict[int, dict[str, JsonValue]] = {}  # as a spec would write them
    device: str
    metrics: dict[str, float]  # of the gates and scores, by name, as fractions; one that was not measured is absent
    base_metrics: dict[str, float] = {}  # the base model's scores
    gates: list[Gate]
    scores: list[Score] = []
    seconds: dict[str, float]  # by stage, and the total
    traces: list[Trace]
    trials: list[Trial]
    flips: list[Flip]  # a sample; the `spillover` gate has the count
    conflicts: list[Conflict]
    advice: list[str]  # what to try, when a gate failed
    warnings: list[Diagnostic]
    entries: list[Row]
