"""`mend`: trains the editor that `method: mend` needs."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import get_args

from cskspec.commands.options import require_converged, require_options, training_needs
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import load_model
from cskspec.prompts.encoder import Encoder
from cskspec.questions import read_questions
from cskspec.score.judge import Judge
from cskspec.solve.mend.file import MAX_RANK, write_editor
from cskspec.solve.mend.training import train
from cskspec.spec import Task
from cskspec.spec.entry import QuestionFormat
from cskspec.storage.checkpoint import locate
from cskspec.storage.files import require_absent


@dataclass(frozen=True)
class TrainedEditor:
    """The losses are in nats for each token, over the last tenth of the steps."""

    entries: int
    edit_loss: float  # the surprise at the wanted answers, on the edits' equivalents
    locality_loss: float  # the divergence from the base model, on other entries


@memory_errors()
def train_editor(
    model: str | PathLike[str],
    data: str | PathLike[str],
    output: str | PathLike[str],
    *,
    steps: int = 500,
    edits: int = 10,
    rank: int = 128,
    learning_rate: float = 1e-3,
    seed: int = 0,
    task_format: QuestionFormat = "auto",
    revision: str | None = None,
    device: str | None = None,
) -> TrainedEditor:
    """Train MEND's editor for `model` on the questions or statements in `data`, and save it as the new file `output`.

    `edits` is how many it learns to make at once.
    """
    formats = get_args(QuestionFormat)
    needs = {
        "--steps and --edits must be at least 1": min(steps, edits) >= 1,
        f"--rank must be from 1 to {MAX_RANK}": 1 <= rank <= MAX_RANK,
        f"--task-format must be one of {', '.join(formats)}": task_format in formats,
    }
    require_options("mend", needs | training_needs(learning_rate, seed))
    require_absent(path := Path(output))
    task = Task(format=task_format)
    entries = [question.to_entry(task) for question in read_questions(Path(data))]
    too_few = f"{edits} edits at once need {2 * edits} entries, and there are {len(entries)}"
    require_options("mend", {too_few: len(entries) >= 2 * edits})

    loaded = load_model(locate(str(model), revision), pick_device(device))
    encoder = Encoder(loaded)
    cases = encoder.cases(entries)
    Judge(loaded.fast, encoder).check_labels(cases)
    editor, losses = train(
        loaded.fast, encoder, cases, steps=steps, edits=edits, rank=rank, rate=learning_rate, seed=seed
    )
    edit_loss, locality_loss = map(fmean, zip(*losses[-math.ceil(steps / 10) :], strict=True))
    require_converged("mend", math.isfinite(edit_loss + locality_loss))
    write_editor(path, editor, loaded)
    return TrainedEditor(len(cases), edit_loss, locality_loss)
