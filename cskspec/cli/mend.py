"""`cskspec mend`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

import cskspec
from cskspec.cli.common import Device, app, say, working


@app.command()
def mend(
    model: Annotated[str, typer.Argument(help="A folder or hub id.")],
    data: Annotated[Path, typer.Argument(help="Multiple-choice questions, or statements with labels.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A new .safetensors file.")],
    steps: int = 500,
    edits: Annotated[int, typer.Option(help="How many it learns to make at once.")] = 10,
    rank: int = 128,
    learning_rate: float = 1e-3,
    seed: int = 0,
    task_format: Annotated[
        Literal["auto", "plain", "flan", "unifiedqa"], typer.Option(help="As a spec's `task.format`.")
    ] = "auto",
    revision: str | None = None,
    device: Device = None,
) -> None:
    """Train the editor that `method: mend` needs."""
    with working(data, "text"):
        result = cskspec.train_editor(
            model,
            data,
            output,
            steps=steps,
            edits=edits,
            rank=rank,
            learning_rate=learning_rate,
            seed=seed,
            task_format=task_format,
            revision=revision,
            device=device,
        )
    say(
        f"Wrote {output}: {result.entries:,} entries, "
        f"edit loss {result.edit_loss:.3f}, locality loss {result.locality_loss:.3f}"
    )
