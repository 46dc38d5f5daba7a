"""Probes are the `test` entries that have a kind. The kind decides their rules, and the metrics that they count toward.

The plausibility kinds are MEMIT-CSK-PROBE's, and are judged as any entry is. The fact kinds are CounterFact's, zsRE's
and KnowEdit's, and are marked by that literature's rules, with the answer's own tokens fed to the model.
"""

from typing import Literal, get_args

from cskspec.spec.entry import FactKind, PlausibilityKind, Probe

FactRule = Literal["likelier", "unchanged", "top1", "tokens"]

PLAUSIBILITY_KINDS: tuple[PlausibilityKind, ...] = get_args(PlausibilityKind)
FACT_KINDS: tuple[FactKind, ...] = get_args(FactKind)
UNAFFECTED = ("unaffected_subject", "unaffected_object")  # these want whatever the base model says


def fact_rules(kind: Probe, has_rival: bool) -> list[FactRule]:
    """The rules that mark a fact probe. The first also says whether the report calls it right."""
    rules: list[FactRule] = ["likelier"] if has_rival else []
    if kind == "specificity":
        rules.append("unchanged")
    return [*rules, "top1", "tokens"]


def fact_metric(kind: Probe, rule: str) -> str:
    return f"{kind}_{rule}"


def metrics_of(kind: Probe, has_rival: bool) -> list[str]:
    """The metrics that a probe counts toward, in the order of its rules."""
    return [fact_metric(kind, rule) for rule in fact_rules(kind, has_rival)] if kind in FACT_KINDS else [kind]
