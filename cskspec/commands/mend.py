"""`mend`: trains the editor that `method: mend` needs."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import get_args

from cskspec.commands.opening import require_writable
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import load_model
from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.prompts.encoder import Encoder
from cskspec.questions import read_questions
from cskspec.score.judge import Judge
from cskspec.solve.mend.file import MAX_RANK, write_editor
from cskspec.solve.mend.training import train
from cskspec.spec import Task
from cskspec.spec.entry import QuestionFormat
from cskspec.storage.checkpoint import locate
from cskspec.workers import is_alone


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
    _require(min(steps, edits) >= 1 and 0 <= seed < 2**32, "steps and edits start at 1, and the seed at 0")
    _require(1 <= rank <= MAX_RANK, f"the rank lies between 1 and {MAX_RANK}")
    _require(0 < learning_rate < 1, "the rate lies between 0 and 1")
    _require(task_format in get_args(QuestionFormat), f"the format is one of {', '.join(get_args(QuestionFormat))}")
    _require(is_alone(), "it takes one process, so start it without torchrun")
    _require_new(path := Path(output))
    task = Task(format=task_format)
    entries = [question.to_entry(task) for question in read_questions(Path(data))]
    _require(len(entries) >= 2 * edits, f"{edits} edits at once need {2 * edits} entries, and there are {len(entries)}")

    loaded = load_model(locate(str(model), revision), pick_device(device))
    encoder = Encoder(loaded)
    cases = encoder.cases(entries)
    Judge(loaded.fast, encoder).check_labels(cases)
    editor, losses = train(
        loaded.fast, encoder, cases, steps=steps, edits=edits, rank=rank, rate=learning_rate, seed=seed
    )
    edit_loss, locality_loss = map(fmean, zip(*losses[-math.ceil(steps / 10) :], strict=True))
    _require(math.isfinite(edit_loss + locality_loss), "training diverged; lower the rate")
    write_editor(path, editor, loaded)
    return TrainedEditor(len(cases), edit_loss, locality_loss)


def _require_new(path: Path) -> None:
    require_writable(path.parent)
    if path.is_symlink() or path.exists():
        raise RunError(Diagnostic("output-exists", f"{path} exists", "Name a new file, or remove that one."))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise SpecError(Diagnostic("bad-option", message, "See `cskspec mend --help`."))
