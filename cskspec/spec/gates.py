"""The gates that a patch must pass, and the `require` section that sets their limits."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, create_model

from cskspec.spec.fields import Section, invalid
from cskspec.spec.probes import FACT_KINDS, fact_metric, fact_rules


class GateRule(NamedTuple):
    direction: Literal["at_least", "at_most"]
    default: float | None  # None for a score, which is a gate only in a spec that gives it a limit
    meaning: str

    def holds(self, value: float, limit: float) -> bool:
        return value >= limit if self.direction == "at_least" else value <= limit


_FACT_RULES = {
    "likelier": "share of `{}` tests whose answer is likelier than its rival, by mean log-probability per token",
    "unchanged": "share of the places in `{}` answers where the likeliest token is the base model's",
    "top1": "share of `{}` tests in which every token of the answer is the likeliest",
    "tokens": "share of the tokens of `{}` answers that are the likeliest",
}
SCORES: Mapping[str, str] = {
    "f1": "class-weighted F1 over the labelled statements of `fix`, `keep` and `test`",
    "test_accuracy": "share of the labelled, held-out `test` entries with no kind that are right",
    "fix_accuracy": "share of all `fix` entries that are right, those that were right already included",
    "unaffected_subject": "share of the tests with another subject that get the base model's answer",
    "unaffected_object": "share of the tests with another object that get the base model's answer",
    "affected_subject": "share of the tests with a synonym of the subject that get the edit's label",
    "affected_verb": "share of the tests with a synonym of the verb that get the edit's label",
    "affected_object": "share of the tests with a synonym of the object that get the edit's label",
    "affected_paraphrase": "share of the paraphrases that get the edit's label",
    "affected_reasoning": "share of the steps of reasoning behind an edit that are judged true",
    "probe_overall": "mean of `fix_accuracy` and the seven unaffected and affected scores",
    **{
        fact_metric(kind, rule): _FACT_RULES[rule].format(kind)
        for kind in FACT_KINDS
        for rule in fact_rules(kind, has_rival=True)
    },
}
GATES: Mapping[str, GateRule] = {
    "efficacy": GateRule("at_least", 1.0, "share of the wrong `fix` entries that are right afterwards"),
    "also": GateRule("at_least", 1.0, "share of the `also` wordings that are right afterwards"),
    "kept": GateRule("at_least", 1.0, "share of `keep` entries, and of `fix` entries right already, that hold"),
    "relapse": GateRule("at_most", 0.05, "share of the held-out `test` entries that were right and became wrong"),
    "spillover": GateRule("at_most", 0.20, "share of generated neighbours, unseen by the solver, whose answer flips"),
    "perplexity_rise": GateRule("at_most", 0.01, "rise in perplexity on general text that the solver did not see"),
    **{name: GateRule("at_least", None, meaning) for name, meaning in SCORES.items()},
}
WIDE_SPILLOVER = 0.30  # the default under `scope: wide`, which changes similar entries on purpose
SIGNS = {"at_least": ">=", "at_most": "<="}
_UNBOUNDED = {"perplexity_rise"}  # not a share, so it may pass 100%


def _read_limit(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?) ?(%?)", value)):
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
