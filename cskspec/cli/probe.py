"""`cskspec probe`"""

from pathlib import Path
from typing import Annotated

import typer

import cskspec
from cskspec.cli.common import Device, SpecPath, app, say, working
from cskspec.workers import is_leader


@app.command()
def probe(
    spec: SpecPath,
    model: Annotated[str, typer.Option(help="The instruction model that drafts: a folder or hub id.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A new .csv, .tsv, .json or .jsonl file.")
    ] = Path("probes.csv"),
    count: Annotated[int, typer.Option(help="The most drafts of each kind for each entry.")] = 3,
    seed: int = 0,
    revision: Annotated[str | None, typer.Option(help="The drafting model's hub branch, tag or commit.")] = None,
    device: Device = None,
) -> None:
    """Draft test entries for a spec's fixes, for you to review."""
    from cskspec.report.wording import counted

    with working(spec, "text"):
        drafted = cskspec.draft_probes(spec, model, output, count=count, seed=seed, revision=revision, device=device)
    if not is_leader():
        return
    for kind, (kept, dropped) in drafted.kinds.items():
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in dropped.items())
        say(f"  {kind:<19} {kept:>5,} kept; dropped {reasons or 'none'}")
    say(f"Wrote {output}: {counted(drafted.rows, 'model-labelled draft')}.")
    say("Delete or correct the wrong ones, then name the file under `test`.")
