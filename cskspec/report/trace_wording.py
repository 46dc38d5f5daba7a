"""The words that a trace's pictures, its page and the terminal share."""

from collections.abc import Iterator
from pathlib import Path

from cskspec.report.trace_record import Estimate, ModelTrace, TraceKind, TraceReport
from cskspec.report.wording import counted, layer_list, percent
from cskspec.spec.entry import Token

KIND_NAMES: dict[TraceKind, str] = {
    "hidden": "Hidden state",
    "mlp": "MLP",
    "attention": "Attention",
    "severed_mlp": "MLP severed",
    "severed_attention": "Attention severed",
}
STAGES = {"base": "Before the patch", "patched": "After the patch"}


def corrupted(role: Token) -> str:
    return f"{'Last token' if role == 'last' else role.capitalize()} corrupted"


def interval(estimate: Estimate) -> str:
    return "{:z.2f} to {:z.2f}".format(*estimate.interval) if estimate.interval else "no interval"


def summary(report: TraceReport) -> str:
    base = report.models[0]
    entries = counted(len(base.entries), "entry", "entries")
    if report.patch:
        return f"Traced {entries} that {report.patch} put right, before and after it."
    if base.answers == "present":
        return f"Traced {entries}. Too few answers were right, so the model's present answers were traced."
    return f"Traced {entries} that the model gets right."


def accuracy(report: TraceReport) -> str:
    def share(model: ModelTrace) -> str:
        figure = f"{percent(model.accuracy or 0)} ({model.right:,} of {model.labelled:,})"
        return f"{figure} {STAGES[model.weights].lower()}" if report.patch else figure

    if not report.models[0].labelled:
        return "No entry is labelled, so accuracy is not measured."
    return f"Accuracy{' with PMI' * report.pmi}: {' and '.join(map(share, report.models))}."


def terminal_lines(report: TraceReport, folder: Path) -> Iterator[str]:
    yield f"{summary(report)} {accuracy(report)}"
    for model in report.models:
        yield from ["", STAGES[model.weights]] if report.patch else [""]
        for role in model.roles:
            total = f"total effect {role.total_effect.mean:z.2f} ({interval(role.total_effect)})"
            yield f"  {corrupted(role.corrupted)}: {total}{', flat' * role.flat}"
            for kind, choice in role.choices.items():
                best = ", of 3: ".join(layer_list(choice.windows[f"max_moving_average {size}"]) for size in (5, 3))
                yield f"    {KIND_NAMES[kind]:<18} peak at layer {choice.peak:<3} best window of 5: {best}"
    yield from ["", f"Wrote {folder / 'trace.html'}, with trace.json and the pictures beside it"]
