"""What every command that runs the model starts with."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cskspec.commands.stacked_model import StackedModel, stack_on
from cskspec.engine import team
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import Model, load_model
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.score.baseline import score_given, widen
from cskspec.score.judge import Judge
from cskspec.solve.mend.file import read_editor
from cskspec.solve.problem import Problem
from cskspec.spec import Program
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import Checkpoint


@contextmanager
def loaded(program: Program, checkpoint: Checkpoint, device_name: str | None, stopwatch: Stopwatch) -> Iterator[Model]:
    device = pick_device(device_name)
    with memory_errors(), team.joined(device), torch.enable_grad():
        with stopwatch.timing("load"):
            model = load_model(checkpoint.root, device, program.model.dtype, program.model.family)
            if checkpoint.patches:
                model = stack_on(model, checkpoint)
        yield model


def pose(program: Program, model: Model, stopwatch: Stopwatch) -> Problem:
    """Ask the base model about the entries that may be solved for."""
    encoder = Encoder(model)
    editor = read_editor(program.editor, model, program.locate("edit", "editor")) if program.editor else None
    with stopwatch.timing("score"):
        given = score_given(program, Judge(model.exact, encoder), encoder)
        variants = widen(given, encoder) if program.edit.scope == "wide" else {}
    # A patch hardly changes general text, so the root model's text and statistics serve every stack on it.
    corpus = Corpus(model.root if isinstance(model, StackedModel) else model, encoder, program.statistics_text)
    return Problem(model, encoder, program.edit, given, variants, corpus, stopwatch, editor)
