"""`diagnose`: an analysis as a report and a draft spec."""

from pathlib import Path
from typing import TYPE_CHECKING

from cskspec.commands.analyse import File, analyse
from cskspec.commands.extra import require_studio
from cskspec.errors import Diagnostic, SpecError
from cskspec.spec import Task
from cskspec.storage.files import require_vacant

if TYPE_CHECKING:
    from cskspec.analysis.diagnosis import Diagnosis


def diagnose(
    model: File,
    data: File | None,
    output: File,
    *,
    knowledge: File | None = None,
    vectors: File | None = None,
    task: Task | None = None,
    fix: int = 20,
    explain: int | None = None,
    clusters: int = 6,
    device: str | None = None,
) -> "Diagnosis":
    """Write a report into the new folder `output`, with a spec that fixes the `fix` most confident mistakes.

    `explain` limits how many questions get attributions, which take most of the time. The mistakes come first.
    """
    require_studio()
    from cskspec.analysis.clusters import require_count
    from cskspec.analysis.diagnosis import diagnosis_of, mistakes_of, write_diagnosis

    if min(fix, explain or 0) < 0:
        raise SpecError(Diagnostic("bad-option", "a number of questions is negative", "Give zero or more."))
    require_count(clusters)
    require_vacant(folder := Path(output))  # a draft that someone has worked on is never replaced
    with analyse(model, data, knowledge=knowledge, vectors=vectors, task=task, device=device) as analysis:
        analysis.subsets(())  # if the sentence model cannot be had, say so before the long work
        mistakes = mistakes_of(analysis)
        analysis.explain(list(dict.fromkeys([*mistakes, *range(len(analysis.questions))]))[:explain])
        chosen = [analysis.questions[index] for index in mistakes[:fix]]
        diagnosis = diagnosis_of(analysis, clusters, len(chosen))
        write_diagnosis(diagnosis, analysis.draft(chosen, folder) if chosen else None, folder)
    return diagnosis
