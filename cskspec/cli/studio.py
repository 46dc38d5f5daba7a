"""`cskspec studio`"""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import cskspec
from cskspec.cli.common import Device, app, say, working
from cskspec.cli.diagnose import Data, KnowledgeFile, Labels, PromptFormat, Template, Vectors, task_from
from cskspec.process import share_cores
from cskspec.studio import FOLDER, PORT


@app.command()
def studio(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A folder or hub id. By default Flan-T5 Small.")
    ] = None,
    data: Data = None,
    knowledge: KnowledgeFile = None,
    port: Annotated[int, typer.Option(help="On 127.0.0.1. With 0, any that is free.")] = PORT,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where bookmarks, specs and patches go.")] = FOLDER,
    patch: Annotated[Path | None, typer.Option(help="A patch to compare with the base from the start.")] = None,
    editor: Annotated[Path | None, typer.Option(metavar="FILE", help="A trained editor, for `method: mend`.")] = None,
    vectors: Vectors = None,
    template: Template = None,
    labels: Labels = None,
    prompt_format: PromptFormat = None,
    device: Device = None,
) -> None:
    """Find a model's mistakes in a local web page, and compile them away."""
    share_cores()
    opening = cskspec.open_studio(
        model,
        data,
        knowledge=knowledge,
        vectors=vectors,
        task=task_from(template, labels, prompt_format),
        patch=patch,
        editor=editor,
        folder=folder,
        port=port,
        device=device,
    )
    with ExitStack() as running:
        with working(folder, "text"):
            address = running.enter_context(opening)
        say(f"The studio is at {address}")
        say(f"It saves into {folder}. Press Ctrl-C to stop it.")
        while True:
            time.sleep(60)  # which Ctrl-C interrupts on Windows too
