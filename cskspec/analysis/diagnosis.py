"""What `diagnose` found: the content of `diagnosis.json`, and the files that are written from it."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from cskspec.analysis.alignment import Alignment
from cskspec.analysis.analysis import Analysis
from cskspec.analysis.answers import Answer
from cskspec.analysis.drafting import DraftSpec
from cskspec.analysis.explanations import Explanation, WordValue
from cskspec.analysis.layout import Layout
from cskspec.analysis.summaries import RelationBar, Subsets
from cskspec.errors import Diagnostic
from cskspec.questions import Grounding
from cskspec.report.html import render_page
from cskspec.storage.files import new_folder

DATA, PAGE = "diagnosis.json", "diagnosis.html"


class Finding(BaseModel):
    """One question."""

    model_config = ConfigDict(frozen=True)

    id: str
    line: int
    text: str
    choices: tuple[str, ...]
    answers: tuple[str, ...]  # the right ones
    answer: Answer  # the model's
    grounding: Grounding
    explanation: Explanation | None


class Diagnosis(BaseModel):
    """Its lists of members and its mistakes are indices into `questions`."""

    model_config = ConfigDict(frozen=True)

    model: str
    data: str
    knowledge: str | None
    warnings: list[Diagnostic]
    subsets: Subsets
    relations: list[RelationBar]
    alignment: Alignment
    layout: Layout
    mistakes: list[int]  # the most confident first
    drafted: int  # how many of them, from the first, the draft spec fixes
    questions: list[Finding]


def mistakes_of(analysis: Analysis) -> list[int]:
    wrong = [index for index, answer in enumerate(analysis.answers) if not answer.right]
    return sorted(wrong, key=lambda index: analysis.answers[index].margin)


def diagnosis_of(analysis: Analysis, clusters: int, drafted: int) -> Diagnosis:
    instances = map(analysis.instance, range(len(analysis.questions)))
    return Diagnosis(
        model=analysis.model_name,
        data=analysis.data_name,
        knowledge=analysis.knowledge_name,
        warnings=analysis.warnings,
        subsets=analysis.subsets(clusters=clusters),
        relations=analysis.relations(),
        alignment=analysis.alignment(),
        layout=analysis.layout(),
        mistakes=mistakes_of(analysis),
        drafted=drafted,
        questions=[
            Finding(
                id=each.question.id,
                line=each.question.location.line,
                text=each.question.text,
                choices=each.question.choices,
                answers=each.question.answers,
                answer=each.answer,
                grounding=each.grounding,
                explanation=each.explanation,
            )
            for each in instances
        ],
    )


def write_diagnosis(diagnosis: Diagnosis, draft: DraftSpec | None, folder: Path) -> None:
    page = render_page("diagnosis.html.j2", report=diagnosis, pieces=_pieces)
    files = {DATA: f"{diagnosis.model_dump_json()}\n", PAGE: page, **(draft.files if draft else {})}
    with new_folder(folder) as temporary:
        for name, text in files.items():
            (temporary / name).write_bytes(text.encode())


def _pieces(finding: Finding) -> Iterator[tuple[str, WordValue | None]]:
    """The text, cut at its important words."""
    copied = 0
    for word in finding.explanation.words if finding.explanation else ():
        if word.important:
            yield finding.text[copied : word.span.start], None
            yield finding.text[slice(*word.span)], word
            copied = word.span.end
    yield finding.text[copied:], None
