"""`cskspec finetune`"""

from pathlib import Path
from typing import Annotated

import typer

import cskspec
from cskspec.cli.common import Device, Output, app, say, working


@app.command()
def finetune(
    model: Annotated[str, typer.Argument(help="A folder or hub id.")],
    data: Annotated[Path, typer.Argument(help="Statements with labels: CSV, TSV, JSON or JSON Lines.")],
    output: Output,
    epochs: int = 6,
    learning_rate: float = 1e-4,
    batch_size: int = 32,
    seed: int = 0,
    template: str = "{statement}:",
    labels: Annotated[tuple[str, str], typer.Option(metavar="TRUE FALSE")] = (" True", " False"),
    device: Device = None,
) -> None:
    """Make a base model that judges statements."""
    with working(data, "text"):
        result = cskspec.finetune(
            model,
            data,
            output,
            epochs=epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            seed=seed,
            template=template,
            labels=labels,
            device=device,
        )
    say(f"Wrote {output}: {result.statements:,} statements, last epoch's loss {result.losses[-1]:.3f}")
