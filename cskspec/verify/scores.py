"""The scores: figures that the base model has too, and that are gates only where a spec gives them a limit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from cskspec.errors import Location
from cskspec.report.record import Answer, Score
from cskspec.score.baseline import Scored
from cskspec.score.f1 import weighted_f1
from cskspec.spec import Entry, Program
from cskspec.spec.gates import SCORES
from cskspec.spec.probes import PLAUSIBILITY_KINDS, fact_metric
from cskspec.verify.gates import Share

Answered = Sequence[tuple[Entry, Answer]]


def scores_of(program: Program, scored: Sequence[Scored], answers: Sequence[Answer]) -> list[Score]:
    """Those that the spec has entries for. `answers` are the patched model's."""
    before = _figures(program, scored, [each.before for each in scored])
    after = _figures(program, scored, answers)
    if "f1" not in program.require and not any(map(_informs_f1, scored)):
        after.pop("f1", None)
    scores = []
    for name in filter(after.__contains__, SCORES):
        figure = after[name]
        count, total = figure if isinstance(figure, Share) else (None, None)
        scores.append(Score(name=name, before=float(before[name]), after=float(figure), count=count, total=total))
    return scores


def _informs_f1(scored: Scored) -> bool:
    """Over mistakes alone, F1 starts at zero and ends by repeating `efficacy`."""
    entry = scored.case.entry
    return entry.label is not None and not (scored.is_edit or scored.part == "also" or entry.probe or entry.inherited)


def _figures(program: Program, scored: Sequence[Scored], answers: Sequence[Answer]) -> dict[str, Share | float]:
    groups: dict[str, list[tuple[Entry, Answer]]] = defaultdict(list)
    for each, answer in zip(scored, answers, strict=True):
        if not each.case.entry.inherited:
            groups[each.case.entry.probe or each.part].append((each.case.entry, answer))

    figures: dict[str, Share | float] = {kind: _right(groups[kind]) for kind in PLAUSIBILITY_KINDS if groups[kind]}
    if figures or "fix_accuracy" in program.require:  # anywhere else, `efficacy` and `kept` say it all
        figures["fix_accuracy"] = _right(groups["fix"])
    if len(figures) == len(PLAUSIBILITY_KINDS) + 1:
        figures["probe_overall"] = fmean(map(float, figures.values()))
    if tests := [(entry, answer) for entry, answer in groups["test"] if entry.held_out and entry.is_labelled]:
        figures["test_accuracy"] = _right(tests)
    if statements := _labelled_statements([*groups["fix"], *groups["keep"], *groups["test"]]):
        figures["f1"] = weighted_f1(*zip(*statements, strict=True))
    return figures | _fact_figures(pair for group in groups.values() for pair in group)


def _right(answered: Answered) -> Share:
    return Share(sum(entry.times * answer.right for entry, answer in answered), sum(e.times for e, _ in answered))


def _labelled_statements(answered: Answered) -> list[tuple[bool, bool]]:
    """Each label, and what the model said. A test that repeats a `fix` or `keep` entry stands in its place."""
    distinct = {
        (entry.text, entry.framing): [(entry.label, entry.label == answer.right)] * entry.times
        for entry, answer in answered
        if entry.label is not None
    }
    return [pair for pairs in distinct.values() for pair in pairs]


def _fact_figures(answered: Iterable[tuple[Entry, Answer]]) -> dict[str, float]:
    """As published: the mean over each record's probes, and then over the records."""
    marks: dict[str, dict[Location, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry, answer in answered:
        if entry.probe:
            for rule, mark in answer.marks.items():
                marks[fact_metric(entry.probe, rule)][entry.location].append(mark)
    return {name: fmean(map(fmean, records.values())) for name, records in marks.items()}
