"""The `edit` section: where to edit, by which method, and the method's settings."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]


class LayerRule(Section):
    rule: Literal["max_effect", "max_moving_average", "earliest"]
    window: Annotated[int, Field(ge=1)] = 5
    shift: int = 0
    within: tuple[int, int] | None = None
    """First and last layer that the window may use."""


class Edit(Section):
    token: Literal["subject", "verb", "object", "last", "auto"] = "auto"
    layers: Literal["auto"] | tuple[int, ...] | LayerRule = "auto"
    method: Literal["refined", "memit_csk"] = "refined"
    scope: Literal["narrow", "wide"] = "narrow"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    statistics_text: str | None = None
    """A text file for the key statistics. By default the model writes its own text."""

    learning_rate: Positive = 0.5
    """Of the target search."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 19
    """The most updates that the target search makes for one edit."""
    prefixes: Annotated[int, Field(ge=0, le=50)] = 5
    """Prompts with a generated prefix, beside the bare one."""
    kl_weight: Weight = 0.0625
    weight_decay: Weight = 0.5
    clamp: Positive = 0.75
    """The largest change to a hidden state, as a share of its norm."""
    statistics_weight: Positive = 20000.0
    """How much general text counts against the edits in the closed form."""

    rank: Annotated[int, Field(ge=1, le=512)] | None = None
    """The largest rank that `refined` may use. By default it follows the number of edits."""
    margin: Positive = 1.0
    """In nats: how far `refined` puts each wanted answer ahead of its strongest rival."""
