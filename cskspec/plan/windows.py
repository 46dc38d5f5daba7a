"""The paper's rules, which turn the indirect effects at one token into a window of layers."""

from collections.abc import Sequence

from cskspec.spec.edit import LayerRule
from cskspec.spec.entry import Token

SIZES = (5, 3)


def window(rule: LayerRule, effects: Sequence[float], editable: range | None = None) -> tuple[int, ...]:
    """`effects` has a value for each layer. A window that would stick out of the `editable` ones is moved back in."""
    editable = editable or range(len(effects))
    low, high = (min(max(end, editable[0]), editable[-1]) for end in rule.within or (editable[0], editable[-1]))
    size = min(rule.window, high - low + 1)
    starts = range(low, high - size + 2)
    match rule.rule:
        case "max_effect":
            start = max(range(low, high + 1), key=effects.__getitem__) - size + 1
        case "max_moving_average":
            start = max(starts, key=lambda first: sum(effects[first : first + size]))
        case "earliest":
            start = low
    start = min(max(start + rule.shift, starts[0]), starts[-1])
    return tuple(range(start, start + size))


def candidate_rules(token: Token) -> list[LayerRule]:
    """The rules that the paper searches, its first choice first."""
    names = ["max_moving_average", "max_effect"] + ["earliest"] * (token == "object")
    return [
        LayerRule.model_validate({"rule": name, "window": size, "shift": shift})
        for shift in (0, 1, -1)
        for name in names
        for size in SIZES
    ]


def describe(rule: LayerRule) -> str:
    text = {
        "max_effect": f"the {rule.window} layers that end at the largest effect",
        "max_moving_average": f"the {rule.window} layers with the largest average effect",
        "earliest": f"the earliest {rule.window} layers",
    }[rule.rule]
    if rule.within:
        text += f" within {rule.within[0]}..{rule.within[1]}"
    return text + (f", shifted by {rule.shift:+d}" if rule.shift else "")
