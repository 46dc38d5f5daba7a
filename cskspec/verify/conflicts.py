"""Why a gate failed: which entries pull against each other, and what to try."""

import heapq
from collections.abc import Sequence

import torch

from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.record import Conflict, Gate
from cskspec.score.judge import Judge
from cskspec.solve.change import Change, changed_by
from cskspec.solve.probe import probe_cases
from cskspec.spec import Edit

EXPLAINED = 12  # failed entries
SUSPECTS = 32  # for each: those that share most of its tokens
STEP = 0.5  # nats
PULL = 0.25  # a rival loses at least this share of what the failed entry gains

# Advice for the methods that have settings of their own.
_IF_WEAK = {
    "finetune": "Run `cskspec tune` to search for a better rate and batch size, or allow more `epochs`.",
    "mend": "Train the editor for more `--steps`, on entries like these and with as many `--edits`.",
}
_IF_HARMFUL = {
    "finetune": "Lower `learning_rate`, or train fewer `layers`.",
    "mend": "Make fewer edits at once. An editor is held to its training entries, and not to general text.",
}


def conflicts(
    runner: Runner, encoder: Encoder, failed: Sequence[Case], given: Sequence[Case], layers: Sequence[int]
) -> list[Conflict]:
    """Nudge the weights toward each failed entry, and see whose margins fall."""
    judge, found = Judge(runner, encoder), []
    for case in failed[:EXPLAINED]:
        tokens = set(case.prompt)
        others = (other for other in given if other is not case)
        suspects = heapq.nlargest(
            SUSPECTS, others, key=lambda other: len(tokens & set(other.prompt)) / len(tokens | set(other.prompt))
        )
        before = torch.tensor(judge.margins([case, *suspects]))
        with changed_by(runner, _nudge(runner, encoder, case, layers)):
            gain, *shifts = (torch.tensor(judge.margins([case, *suspects])) - before).tolist()
        rivals = sorted(zip(shifts, suspects, strict=True), key=lambda pair: pair[0])
        against = [(other.entry.location, other.entry.text) for shift, other in rivals if shift < -PULL * abs(gain)]
        found.append(Conflict(source=case.entry.location, text=case.entry.text, against=against[:5]))
    return found


def _nudge(runner: Runner, encoder: Encoder, case: Case, layers: Sequence[int]) -> dict[int, Change]:
    """The gradient of the case's margin, scaled to raise it by about STEP."""
    gradients = {
        layer: Change(pulls.T.float(), keys.float())
        for layer, (keys, pulls) in probe_cases(runner, encoder, [case], layers).items()
    }
    squared = sum(float(change.dense().square().sum()) for change in gradients.values())
    return {layer: Change(change.values * STEP / (squared + 1e-12), change.keys) for layer, change in gradients.items()}


def advice(gates: Sequence[Gate], found: Sequence[Conflict], edit: Edit) -> list[str]:
    failed = {gate.name for gate in gates if not gate.passed}
    lines = []
    if failed and edit.method != "refined":
        lines.append("Use `method: refined`, which holds the `keep` entries and the edits' neighbours while it solves.")
    if any(conflict.against for conflict in found):
        lines.append(
            "Some entries pull against each other. Check their answers, or reword one so that they differ more."
        )
    if failed & {"efficacy", "also", "kept"}:
        lines.append(
            _IF_WEAK.get(edit.method, "Give the edit more room: more `layers`, other ones, or a higher `rank`.")
        )
    if failed & {"relapse", "spillover"}:
        lines.append("Put entries like those that changed under `keep`; they need no labels.")
        if edit.scope == "wide":
            lines.append(
                "`scope: wide` changes similar statements on purpose. Use `narrow`, or allow for it under `require`."
            )
    if "perplexity_rise" in failed:
        lines.append(_IF_HARMFUL.get(edit.method, "Raise `statistics_weight`, so that general text counts for more."))
    return lines
