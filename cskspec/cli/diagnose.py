"""`cskspec diagnose`, and the options that it shares with the studio."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cskspec
from cskspec.cli.common import Device, Output, app, say, working
from cskspec.errors import Location
from cskspec.process import share_cores
from cskspec.spec.entry import QuestionFormat

if TYPE_CHECKING:
    from cskspec.spec import Task

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A folder or hub id.")]
Data = Annotated[
    Path | None,
    typer.Argument(metavar="[DATA]", help="Questions with choices, or statements with labels. By default an example."),
]
KnowledgeFile = Annotated[
    Path | None, typer.Option("--knowledge", metavar="FILE", help="ConceptNet's assertions, or a table of triples.")
]
Vectors = Annotated[
    str | None,
    typer.Option(metavar="FILE|MODEL", help="For clusters: Numberbatch, or a sentence model. By default MiniLM."),
]
Template = Annotated[str | None, typer.Option(help="How a statement is put to the model, as in a spec's `task`.")]
Labels = Annotated[tuple[str, str] | None, typer.Option(metavar="TRUE FALSE", help="The answers to a statement.")]
PromptFormat = Annotated[QuestionFormat | None, typer.Option(help="How a question and its choices are written.")]


def task_from(template: str | None, labels: tuple[str, str] | None, prompt_format: QuestionFormat | None) -> "Task":
    from pydantic import ValidationError

    from cskspec.spec import Task
    from cskspec.spec.validation import explain

    given = {
        "template": template,
        "labels": labels and {"true": labels[0], "false": labels[1]},
        "format": prompt_format,
    }
    try:
        return Task.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as failure:
        problems = (explain(error, Task, Location("")) for error in failure.errors(include_url=False))
        raise cskspec.SpecError(*(replace(problem, location=None) for problem in problems)) from None


@app.command()
def diagnose(
    model: ModelName,
    output: Output,
    data: Data = None,
    knowledge: KnowledgeFile = None,
    vectors: Vectors = None,
    fix: Annotated[int, typer.Option(help="How many mistakes the draft spec fixes, the most confident first.")] = 20,
    explain: Annotated[int | None, typer.Option(help="Attribute only this many questions, mistakes first.")] = None,
    clusters: Annotated[int, typer.Option(help="How many clusters each row of the report has.")] = 6,
    template: Template = None,
    labels: Labels = None,
    prompt_format: PromptFormat = None,
    device: Device = None,
) -> None:
    """Find a model's mistakes, and write a report and a draft spec."""
    from cskspec.report.terminal import print_diagnostics
    from cskspec.report.wording import counted

    share_cores()
    with working(output, "text"):
        found = cskspec.diagnose(
            model,
            data,
            output,
            knowledge=knowledge,
            vectors=vectors,
            task=task_from(template, labels, prompt_format),
            fix=fix,
            explain=explain,
            clusters=clusters,
            device=device,
        )
    from cskspec.analysis.diagnosis import PAGE
    from cskspec.analysis.drafting import SPEC_FILE

    print_diagnostics(found.warnings)
    summary = found.subsets.summary
    say(f"{model} gets {summary.right:,} of {counted(summary.count, 'question')} right ({summary.accuracy:.1%}).")
    say(f"Wrote {output / PAGE}")
    if found.drafted:
        say(f"Wrote {output / SPEC_FILE}, which fixes {counted(found.drafted, 'mistake')}. Review it, then compile it.")
