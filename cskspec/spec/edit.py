"""The `edit` section: where to edit, by which method, and the method's settings."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from cskspec.spec.fields import Many, Section, Text, invalid
from cskspec.spec.limits import MAX_LAYER

Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Layer = Annotated[int, Field(ge=0, le=MAX_LAYER)]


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
    window: Annotated[int, Field(ge=1)] = 5
    shift: int = 0
    within: LayerRange | None = None
    """First and last layer that the window may use."""


def _form_of_layers(value: Any) -> str:
    return "<auto>" if value == "auto" else "<rule>" if isinstance(value, dict | LayerRule) else "<list>"


Layers = Annotated[
    Annotated[Literal["auto"], Tag("<auto>")]
    | Annotated[Many[Layer], AfterValidator(_in_order), Tag("<list>")]
    | Annotated[LayerRule, Tag("<rule>")],
    Discriminator(_form_of_layers),
    BeforeValidator(_read_layers),
]


class Edit(Section):
    token: Literal["subject", "verb", "object", "last", "auto"] = "auto"
    layers: Layers = "auto"
    method: Literal["refined", "memit_csk"] = "refined"
    scope: Literal["narrow", "wide"] = "narrow"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    statistics_text: Text | None = None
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
    """How much general text counts against the edits."""

    rank: Annotated[int, Field(ge=1, le=512)] | None = None
    """The largest rank that `refined` may use. By default it follows the number of edits."""
    start: Literal["auto", "closed_form", "zero"] = "auto"
    """Where `refined` starts. `auto` takes the closed form for up to eight edits."""
    margin: Positive = 0.5
    """In nats: how far `refined` puts each wanted answer ahead of its strongest rival."""

    def method_settings(self) -> dict[str, Any]:
        """The settings that the chosen method reads."""
        unused = {
            "refined": {"learning_rate", "steps", "prefixes", "kl_weight"},
            "memit_csk": {"rank", "start", "margin", "seed"},
        }[self.method]
        return self.model_dump(exclude={"token", "layers", "method", "scope", *unused}, exclude_none=True)
