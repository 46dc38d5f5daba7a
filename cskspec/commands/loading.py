"""What every command that runs the model starts with."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cskspec.engine import team
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import Model, load_model
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.score.baseline import score_given, score_tests, widen
from cskspec.score.judge import Judge
from cskspec.solve.problem import Problem
from cskspec.spec import Program
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import Checkpoint
from cskspec.verify.verifier import Verifier


@contextmanager
def loaded(program: Program, checkpoint: Checkpoint, device_name: str | None, stopwatch: Stopwatch) -> Iterator[Model]:
    device = pick_device(device_name)
    with memory_errors(), team.joined(device), torch.enable_grad():
        with stopwatch.timing("load"):
            model = load_model(checkpoint, device, program.model.dtype)
        yield model


def pose(program: Program, model: Model, stopwatch: Stopwatch) -> tuple[Problem, Verifier]:
    """Ask the base model everything. What may be solved for and what may only be scored part ways here."""
    encoder = Encoder(model)
    with stopwatch.timing("score"):
        judge = Judge(model.exact, encoder)
        given, tests = score_given(program, judge, encoder), score_tests(program, model, encoder)
        variants = widen(given, encoder) if program.edit.scope == "wide" else {}
    edits, holds = [each for each in given if each.is_edit], [each for each in given if not each.is_edit]
    widened = [case for cases in variants.values() for case in cases]
    corpus = Corpus(model, encoder, program.statistics_text)
    spoken_for = [each.case.entry for each in given]
    neighbourhood = Neighbourhood(
        [each.case.entry for each in edits], spoken_for, [case.entry for case in widened], corpus.prose
    )
    problem = Problem(model, encoder, program.edit, edits, holds, widened, neighbourhood, corpus, stopwatch)
    return problem, Verifier(program, problem, [*given, *tests], variants)
