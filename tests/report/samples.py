"""Reports built by hand, since every view is a function of the record alone."""

from cskspec.errors import Diagnostic, Location
from cskspec.report.record import Answer, Conflict, Flip, Gate, Report, Row, Trace, Trial

SPEC = """\
model: ./base
fix:
  - {statement: "[Oil] [extinguishes] [fire]", label: false}
  - {statement: Soil absorbs oil, label: true}
keep:
  - statement: Water extinguishes fire
"""

# Markup of every output format, and characters that a terminal would obey.
AWKWARD = (
    '</script><img src=x onerror="document.title=1"> [bold]a[/] {{ 7*7 }} ``` | 5% \x1b[2J\n::error::x \u202e\x00é'
)


def row(text="Oil extinguishes fire", line=3, section="fix", outcome="fixed", margin=1.2, **changes):
    was_right, is_right = outcome in ("held", "broken"), outcome in ("fixed", "held")
    fields = {
        "section": section,
        "kind": "statement",
        "source": Location("spec.yaml", line, 5),
        "text": text,
        "wanted": "False",
        "labelled": True,
        "roles": dict(zip(("subject", "verb", "object"), text.split(), strict=False)),
        "roles_found": False,
        "token": "verb" if section == "fix" else None,
        "before": Answer(text="False" if was_right else "True", right=was_right, margin=2.3 if was_right else -2.3),
        "after": Answer(text="False" if is_right else "True", right=is_right, margin=margin if is_right else -margin),
        "outcome": outcome,
        "held_out": section == "test",
    }
    return Row(**fields | changes)


def gate(name, count, total, limit, direction="at_least"):
    value = count / total if total else None
    passed = value is None or (value >= limit if direction == "at_least" else value <= limit)
    return Gate(
        name=name, direction=direction, limit=limit, value=value, count=count, total=total, passed=passed, written=False
    )


def passing(**changes):
    fields = {
        "passed": True,
        "spec": "spec.yaml",
        "model": "./base",
        "method": "refined",
        "scope": "narrow",
        "token": "verb",
        "layers": [1, 2],
        "layer_count": 4,
        "why": ["The verb's trace peaks at layer 1."],
        "settings": {"steps": 19, "seed": 0},
        "rank": 2,
        "patch": "patch.safetensors",
        "patch_bytes": 61_440,
        "digest": "d1" * 16,
        "base": "ba" * 16,
        "device": "cpu",
        "metrics": {"efficacy": 1.0, "kept": 1.0},
        "gates": [gate("efficacy", 1, 1, 1.0), gate("kept", 1, 1, 1.0), gate("relapse", 0, 0, 0.05, "at_most")],
        "seconds": {"trace": 1.5, "solve": 3.25, "total": 4.75},
        "traces": [
            Trace(
                corrupted="verb",
                statements=2,
                answers="right",
                total_effect=0.4,
                effects={"last verb token": [0.1, 0.4, 0.2, -0.1], "last token": [0.0, 0.0, 0.1, 0.3]},
                flat=False,
            )
        ],
        "trials": [Trial(token="verb", layers=[1, 2], rule="max_effect", efficacy=1.0, damage=0.02, chosen=True)],
        "flips": [],
        "conflicts": [],
        "advice": [],
        "warnings": [],
        "entries": [row(), row("Water extinguishes fire", 6, "keep", "held")],
    }
    return Report(**fields | changes)


def failing(text="Soil absorbs oil", **changes):
    """`text` stands wherever a user's words can."""
    place = Location("spec.yaml", 4, 5)
    fields = {
        "passed": False,
        "patch": "patch.failed.safetensors",
        "metrics": {"efficacy": 0.5, "kept": 1.0, "spillover": 0.2},
        "gates": [
            gate("efficacy", 1, 2, 1.0),
            gate("kept", 1, 1, 1.0),
            gate("relapse", 0, 0, 0.05, "at_most"),
            gate("spillover", 2, 10, 0.1, "at_most"),
        ],
        "entries": [*passing().entries, row(text, 4, outcome="not_fixed", variants=[f"{text} too"], roles_found=True)],
        "flips": [Flip(text=f"Wet {text}", before="True", after="False", near=place)],
        "conflicts": [
            Conflict(source=place, text=text, against=[(Location("spec.yaml", 6, 5), "Water extinguishes fire")])
        ],
        "advice": [f"Edit {text} at its subject."],
        "warnings": [Diagnostic("cut-at-hash", f"{text} was cut", f"Quote {text}.", place, "warning")],
    }
    return passing(**fields | changes)


def empty():
    gates = [gate("efficacy", 0, 0, 1.0)]
    return passing(entries=[], gates=gates, metrics={}, layers=[], rank=0, why=[], traces=[], trials=[], seconds={})
