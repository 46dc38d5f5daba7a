"""`analyse`: puts labelled questions to a model, for `diagnose`, the studio and Python."""

from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cskspec.commands.extra import require_studio
from cskspec.engine.families import family_of
from cskspec.errors import Diagnostic, SpecError
from cskspec.spec import Task
from cskspec.storage.checkpoint import locate
from cskspec.workers import is_alone

if TYPE_CHECKING:
    from cskspec.analysis import Analysis

File = str | PathLike[str]

EXAMPLE_MODEL = "google/flan-t5-small"


def analyse(
    model: File | None = None,
    data: File | None = None,
    *,
    knowledge: File | None = None,
    vectors: File | None = None,
    task: Task | None = None,
    device: str | None = None,
) -> "Analysis":
    """Read the questions, tie them to the knowledge base, and have the model answer them.

    Without `data`, the built-in example is used, with its own triples. `vectors` is what texts are clustered on: a
    Numberbatch file, or a sentence-embedding model.
    """
    require_studio()
    if not is_alone():
        raise SpecError(Diagnostic("bad-option", "an analysis takes one process", "Start it without torchrun."))
    from cskspec.analysis import Analysis
    from cskspec.analysis.material import Material
    from cskspec.analysis.meanings import SENTENCE_MODEL, require_source
    from cskspec.analysis.queue import Queue
    from cskspec.analysis.reducer import NEIGHBOURS, Reducer
    from cskspec.analysis.respondent import Respondent
    from cskspec.questions import EXAMPLE_KNOWLEDGE, EXAMPLE_QUESTIONS, read_questions

    if data is None:
        data, knowledge = EXAMPLE_QUESTIONS, knowledge or EXAMPLE_KNOWLEDGE
    if vectors:
        require_source(str(vectors))
    checkpoint = locate(str(model or EXAMPLE_MODEL), vet=lambda config: family_of(config.get("model_type", "")))
    questions = read_questions(Path(data))
    with ExitStack() as on_failure:
        reducer = on_failure.enter_context(closing(Reducer()))
        if len(questions) > NEIGHBOURS:
            reducer.start_compiling()
        triples = Path(knowledge) if knowledge else None
        material = Material(Path(data), questions, triples, str(vectors or SENTENCE_MODEL), task or Task(), device)
        on_failure.callback(material.close)
        queue = on_failure.enter_context(closing(Queue(checkpoint, device)))
        analysis = Analysis(material, Respondent(queue), reducer)
        on_failure.pop_all()
    return analysis
