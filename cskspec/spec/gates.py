"""The gates that a patch must pass, and the `require` section that sets their limits."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, create_model

from cskspec.spec.fields import Section, invalid


class GateRule(NamedTuple):
    direction: Literal["at_least", "at_most"]
    default: float
    meaning: str

    def holds(self, value: float, limit: float) -> bool:
        return value >= limit if self.direction == "at_least" else value <= limit


GATES: Mapping[str, GateRule] = {
    "efficacy": GateRule("at_least", 1.0, "share of the wrong `fix` entries that are right afterwards"),
    "also": GateRule("at_least", 1.0, "share of the `also` wordings that are right afterwards"),
    "kept": GateRule("at_least", 1.0, "share of `keep` entries, and of `fix` entries right already, that hold"),
    "relapse": GateRule("at_most", 0.05, "share of the held-out `test` entries that were right and became wrong"),
    "spillover": GateRule("at_most", 0.20, "share of generated neighbours, unseen by the solver, whose answer flips"),
    "perplexity_rise": GateRule("at_most", 0.01, "rise in perplexity on general text that the solver did not see"),
}
WIDE_SPILLOVER = 0.30  # the default under `scope: wide`, which changes similar entries on purpose
SIGNS = {"at_least": ">=", "at_most": "<="}
_UNBOUNDED = {"perplexity_rise"}  # not a share, so it may pass 100%


def _read_limit(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?) ?(%?)", value)):
        raise invalid("bad-limit", f"{value!r} is not a limit", "Write a percentage or a fraction: 95% or 0.95.")
    number = Decimal(found[1])  # so that 0.7% is exactly 0.007
    if not found[2] and number > 1:
        raise invalid("bad-limit", f"{value} is more than 1", f"For a percentage, write {value}%.")
    return float(number / 100 if found[2] else number)


def as_percentage(limit: float) -> str:
    """The text that reads back as exactly this limit."""
    return f"{(Decimal(repr(abs(limit))) * 100).normalize():f}%"


def _limit_field(name: str) -> Any:
    limit = Annotated[float, Field(ge=0, le=None if name in _UNBOUNDED else 1), BeforeValidator(_read_limit)]
    return limit | None, Field(None, description=GATES[name].meaning)


if TYPE_CHECKING:

    class Require(Section):
        def __init__(self, **limits: float | str | None) -> None: ...

else:
    Require = create_model("Require", __base__=Section, **{name: _limit_field(name) for name in GATES})
