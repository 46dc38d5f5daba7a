"""Everything that `cskspec trace` found out. `trace.json` is this record, and the pictures are drawn from it."""

from typing import Literal, get_args

from cskspec.errors import Location
from cskspec.report.record import Record
from cskspec.spec.entry import Token

TraceKind = Literal[
    "hidden",  # one block's output is restored
    "mlp",  # the MLP outputs in a window of layers are restored
    "attention",
    "severed_mlp",  # as "hidden", while that token's later MLP outputs stay as in the corrupted run
    "severed_attention",
]
KINDS: tuple[TraceKind, ...] = get_args(TraceKind)
SEVERED: tuple[TraceKind, ...] = ("severed_mlp", "severed_attention")

STATEMENTS = 32  # traced by default
SAMPLES, MOST_SAMPLES = 10, 100  # of noise, for each statement and role
WINDOW = 10  # layers of MLP or attention outputs that are restored together


def position_name(token: Token) -> str:
    return "last token" if token == "last" else f"last {token} token"


class Estimate(Record):
    """A mean over statements, and its 95% confidence interval. A single statement gives none."""

    mean: float
    interval: tuple[float, float] | None


class Curve(Record):
    """The indirect effects at one position."""

    statements: int  # those that have the position
    layers: list[Estimate]

    @property
    def means(self) -> list[float]:
        return [estimate.mean for estimate in self.layers]


class Choice(Record):
    """What the paper's rules make of one curve."""

    peak: int  # the layer with the largest effect
    windows: dict[str, list[int]]  # by rule and size, such as "max_moving_average 5"


class RoleTrace(Record):
    corrupted: Token
    statements: int
    probability: Estimate  # of the answer, with no noise
    total_effect: Estimate
    flat: bool
    effects: dict[TraceKind, dict[str, Curve]]  # by position, in reading order
    choices: dict[TraceKind, Choice]  # from the curve at the corrupted role's last token


class Traced(Record):
    source: Location
    text: str
    answer: str  # whose probability was followed


class ModelTrace(Record):
    weights: Literal["base", "patched"]
    right: int
    labelled: int  # `fix` and `keep` entries that have a label or an answer, traced or not
    accuracy: float | None  # right / labelled
    answers: Literal["right", "present"]  # "present" when the model's own answers were traced, though wrong
    entries: list[Traced]
    roles: list[RoleTrace]


class TraceReport(Record):
    spec: str
    model: str  # as the spec names it
    patch: str | None  # the file's name
    edited_layers: list[int]  # by the patch
    layer_count: int
    samples: int
    pmi: bool
    seconds: dict[str, float]
    models: list[ModelTrace]  # the base, and then the patched one
