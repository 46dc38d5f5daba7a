"""`method: mend`: one gradient of the edits, rewritten by a trained editor."""

import torch

from cskspec.score.readout import case_batches
from cskspec.solve.change import Change
from cskspec.solve.mend.editor import edited_layers
from cskspec.solve.mend.gradients import Answers, gradients_of
from cskspec.solve.problem import Problem


@torch.no_grad()
def mend(problem: Problem) -> dict[str, Change]:
    """By module name. Every gradient is the base model's, and the edits' changes add up."""
    runner, editor = problem.model.fast, problem.editor
    assert editor, "the spec's validation asks for one"
    cases = [each.case for each in problem.edits] + problem.variants
    changes: dict[str, Change] = {}
    with problem.stopwatch.timing("solve"):
        for batch in case_batches(cases, runner.budget):
            answers = Answers(runner, problem.encoder, [cases[index] for index in batch], edited_layers(runner)[0])
            for name, change in editor(gradients_of(runner, answers, editor.names)).items():
                changes[name] = (changes[name].plus(change) if name in changes else change).compact()
    return changes
