"""The `edit` section: where to edit, by which method, and the method's settings."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from cskspec.spec.fields import Section, Several, Text, invalid
from cskspec.spec.limits import MAX_LAYER

Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Layer = Annotated[int, Field(ge=0, le=MAX_LAYER)]

MAX_RANK = 512  # the largest that vLLM serves
FINETUNE_RATE = 3e-5
RUINOUS_RATE = 0.1  # for weights, though an ordinary one for the target search
_CLOSED_FORM = {"statistics_text", "weight_decay", "clamp", "statistics_weight"}
_SETTINGS = {
    "refined": _CLOSED_FORM | {"seed", "rank", "start", "margin"},
    "memit_csk": _CLOSED_FORM | {"learning_rate", "steps", "prefixes", "kl_weight"},
    "finetune": {"seed", "learning_rate", "batch_size", "epochs", "margin"},
    "mend": {"editor"},
}


def _read_range(value: Any) -> Any:
    """The first and last layer of `4..8`, or of a lone `4`."""
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"([0-9]{1,3})(?: *\.\. *([0-9]{1,3}))?", value)):
        hint = "Write a range as 4..8, counted from zero with both ends included. `layers` also takes a list or auto."
        raise invalid("bad-layers", f"{value!r} is not a range of layers", hint)
    return _ascending((int(found[1]), int(found[2] or found[1])))


def _ascending(ends: tuple[int, int]) -> tuple[int, int]:
    first, last = ends
    if first > last:
        raise invalid("bad-layers", f"the range {first}..{last} runs backwards", f"Write {last}..{first}.")
    return ends


def _read_layers(value: Any) -> Any:
    if isinstance(value, str) and value != "auto":
        first, last = _read_range(value)
        return tuple(range(first, last + 1))
    return value


def _in_order(layers: tuple[int, ...]) -> tuple[int, ...]:
    if not layers or len(set(layers)) < len(layers):
        raise invalid("bad-layers", "the list of layers is empty or has a repeat", "List each layer once: [4, 5, 6].")
    return tuple(sorted(layers))


LayerRange = Annotated[
    tuple[Layer, Layer], Field(strict=False), AfterValidator(_ascending), BeforeValidator(_read_range)
]


class LayerRule(Section):
    rule: Literal["max_effect", "max_moving_average", "earliest"]
    """How the trace picks the window: ending at the largest effect, with the largest average, or the earliest."""
    window: Annotated[int, Field(ge=1)] = 5
    """How many layers it has."""
    shift: int = 0
    """Moves it this many layers later, or earlier if negative."""
    within: LayerRange | None = None
    """First and last layer that the window may use."""


def _form_of_layers(value: Any) -> str:
    return "<auto>" if value == "auto" else "<rule>" if isinstance(value, dict | LayerRule) else "<list>"


Layers = Annotated[
    Annotated[Literal["auto"], Tag("<auto>")]
    | Annotated[Several[Layer], AfterValidator(_in_order), Tag("<list>")]
    | Annotated[LayerRule, Tag("<rule>")],
    Discriminator(_form_of_layers),
    BeforeValidator(_read_layers),
]


class Edit(Section):
    token: Literal["subject", "verb", "object", "last", "auto"] = "auto"
    """Where the edit is made. `auto` takes a role that the entry has, else its last token."""
    prefer: Literal["subject", "verb", "object"] | None = None
    """Settles `token: auto` on this role. Unlike `token`, it lets an entry that lacks the role use another."""
    layers: Layers = "auto"
    """Counted from zero: a range such as 4..8 with both ends included, a list, `auto`, or a rule."""
    method: Literal["refined", "memit_csk", "finetune", "mend"] = "refined"
    """How the change is found."""
    scope: Literal["narrow", "wide"] = "narrow"
    """`narrow` changes the entries as written, and `wide` their synonyms and rewordings too."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The solver's. Statistics and traces do not depend on it."""
    statistics_text: Text | None = None
    """A text file for the key statistics. By default the model writes its own text."""

    learning_rate: Positive = 0.5
    """Of the target search; or of `finetune`, which has a default of its own."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 19
    """The most updates that the target search makes for one edit."""
    prefixes: Annotated[int, Field(ge=0, le=50)] = 5
    """Prompts with a generated prefix, beside the bare one."""
    kl_weight: Weight = 0.0625
    """How firmly `memit_csk` holds what the model expects after the role's words alone."""
    weight_decay: Weight = 0.5
    """The penalty on a target's norm."""
    clamp: Positive = 0.75
    """The largest change to a hidden state, as a share of its norm."""
    statistics_weight: Positive = 20000.0
    """How much general text counts against the edits."""

    rank: Annotated[int, Field(ge=1, le=MAX_RANK)] | None = None
    """The largest rank that `refined` may use. By default it follows the number of edits."""
    start: Literal["auto", "closed_form", "zero"] = "auto"
    """Where `refined` starts. `auto` takes the closed form for up to eight edits, unless they are wide facts."""
    margin: Positive = 0.5
    """In nats: how far ahead of its strongest rival `refined` puts each wanted answer, and `finetune` may stop."""

    epochs: Annotated[int, Field(ge=1, le=1000)] = 10
    """The most that `finetune` runs."""
    batch_size: Annotated[int, Field(ge=1)] = 8
    """Mistakes in a step of `finetune`."""

    editor: Text | None = None
    """For `mend`: the file that `cskspec mend` wrote."""

    @model_validator(mode="after")
    def _suits_mend(self) -> Self:
        if self.method == "mend" and not self.editor:
            hint = "Train one with `cskspec mend MODEL DATA -o FILE`, and name it under `editor`."
            raise invalid("missing-key", "`method: mend` needs an editor", hint, "method")
        if self.method != "mend" and self.editor:
            hint = "Set `method: mend`, or remove `editor`."
            raise invalid("bad-value", f"`{self.method}` has no use for an editor", hint, "editor")
        if self.method == "mend" and self.layers != "auto":
            raise invalid("bad-layers", "an editor is trained for layers of its own", "Leave `layers` out.", "layers")
        return self

    @model_validator(mode="after")
    def _suits_finetune(self) -> Self:
        if self.method != "finetune":
            return self
        if isinstance(self.layers, LayerRule):
            hint = "List the layers to train, or leave `layers` out to train them all."
            raise invalid("bad-layers", "a rule needs a trace, and `finetune` makes none", hint, "layers")
        if "learning_rate" not in self.model_fields_set:
            object.__setattr__(self, "learning_rate", FINETUNE_RATE)  # frozen, and still not set by the user
        if self.learning_rate >= RUINOUS_RATE:
            message = f"fine-tuning at a rate of {self.learning_rate:g} would ruin the model"
            raise invalid("bad-value", message, f"Leave it out to get {FINETUNE_RATE:g}.", "learning_rate")
        return self

    @property
    def role_sought(self) -> Literal["subject", "verb", "object", "last", "auto"]:
        """What to look for in an entry that does not mark it."""
        return (self.prefer or "auto") if self.token == "auto" else self.token

    def method_settings(self) -> dict[str, Any]:
        """The settings that the chosen method reads."""
        return self.model_dump(include=_SETTINGS[self.method], exclude_none=True)
