"""`finetune`: makes a base model that judges statements."""

import shutil
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from transformers import GenerationConfig

from cskspec.commands.options import require_converged, require_options, training_needs
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import Model, load_model, quiet
from cskspec.engine.runner import Runner
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.formats import FALSE_LABEL, TEMPLATE, TRUE_LABEL
from cskspec.solve.anchors import TextAnchors
from cskspec.solve.training import train
from cskspec.spec import read_statements
from cskspec.spec.entry import Framing
from cskspec.storage.checkpoint import SavedTask, locate, save_task
from cskspec.storage.files import new_folder, require_vacant

_ANCHOR_TEXTS, _ANCHOR_LENGTH = 256, 32


@dataclass(frozen=True)
class Finetuned:
    statements: int
    losses: list[float]  # the mean of each epoch


@memory_errors()
def finetune(
    model: str | PathLike[str],
    data: str | PathLike[str],
    output: str | PathLike[str],
    *,
    epochs: int = 6,
    learning_rate: float = 1e-4,
    batch_size: int = 32,
    seed: int = 0,
    template: str = TEMPLATE,
    labels: tuple[str, str] = (TRUE_LABEL, FALSE_LABEL),
    device: str | None = None,
) -> Finetuned:
    """Teach `model` the labels in `data`, and save it with its task, which specs then need not repeat."""
    needs = {
        "--epochs and --batch-size must be at least 1": min(epochs, batch_size) >= 1,
        "--template must hold {statement} once": template.count("{statement}") == 1,
        "--labels must be two different words": len({label.strip() for label in labels} - {""}) == 2,
    }
    require_options("finetune", needs | training_needs(learning_rate, seed))
    require_vacant(Path(output))
    framing = Framing(template, *labels, chat=False, format="plain")
    entries = [replace(entry, framing=framing) for entry in read_statements(data)]

    loaded = load_model(locate(str(model)), pick_device(device), "float32")
    encoder = Encoder(loaded)
    cases = encoder.cases(entries)
    texts = Corpus(loaded, encoder).snippets(_ANCHOR_TEXTS, _ANCHOR_LENGTH)
    anchors = TextAnchors(loaded.fast, texts)
    # The embeddings and the head stay as they are: a few thousand statements would only spoil them.
    stacks = (loaded.network.get_submodule(stack.blocks) for stack in loaded.family.stacks)
    weights = [weight for stack in stacks for weight in stack.requires_grad_(True).parameters()]
    runner = Runner(loaded.network, loaded.family, loaded.fast.dtype, trainable=True)
    losses = train(
        runner, weights, encoder, cases, anchors, epochs=epochs, rate=learning_rate, batch_size=batch_size, seed=seed
    )
    require_converged("finetune", all(weight.isfinite().all() for weight in weights))

    with new_folder(Path(output)) as folder:
        _save(loaded, folder)
        save_task(folder, SavedTask(template=template, true_label=labels[0], false_label=labels[1]))
    return Finetuned(len(cases), losses)


def _save(model: Model, folder: Path) -> None:
    """The tokenizer and the generation settings are copied. transformers loads settings that it refuses to save."""
    model.network.generation_config = GenerationConfig.from_model_config(model.network.config)
    with quiet():
        model.network.save_pretrained(folder)
    for file in model.checkpoint.text_files:
        copy = folder / file.relative_to(model.checkpoint.folder)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
