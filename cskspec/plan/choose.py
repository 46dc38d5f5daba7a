"""Resolves `edit.token` and `edit.layers`, and says why."""

from cskspec.errors import Location
from cskspec.plan.candidates import Candidate, candidates_for, tokens_for
from cskspec.plan.trials import Trials
from cskspec.report.record import Plan, Trace
from cskspec.report.trace_record import position_name
from cskspec.report.wording import counted, layer_list, percent
from cskspec.solve.mend.editor import edited_layers
from cskspec.solve.problem import Problem
from cskspec.spec.entry import Token

# A trial predicts the closed form's result. Refinement makes up for a poor start, so it is worth fewer of them.
WINDOWS_TRIED = {"memit_csk": 8, "refined": 2}
_UNITS = "If their MLPs can tell the facts' subjects from other text, some units are made to fire at those."


def choose(problem: Problem, layers_at: Location) -> Plan:
    edit = problem.settings
    if not problem.edits:
        why = ["There is nothing to fix, so no layer is edited."]
        return Plan(token="last" if edit.token == "auto" else edit.token, layers=[], why=why)
    if edit.method == "mend":
        last = edited_layers(problem.model.fast)
        why = [f"The editor changes the MLPs of layers {layer_list(last)}, from the gradient at every token."]
        return Plan(token="last", layers=last, why=why)
    tokens = tokens_for(problem, layers_at)
    if edit.method == "finetune":
        layers = edit.layers if isinstance(edit.layers, tuple) else range(problem.model.fast.depth)
        why = [f"Fine-tuning changes every matrix of layers {layer_list(layers)}, for the answer after the last token."]
        return Plan(token="last", layers=list(layers), why=why)
    if isinstance(edit.layers, tuple) and not problem.uses_closed_form:
        how = _UNITS if problem.facts else "Refinement changes them at every token."
        why = [f"The spec gives the layers, {layer_list(edit.layers)}. {how}"]
        return Plan(token=tokens[0], layers=list(edit.layers), why=why)

    traces, by_token = candidates_for(problem, tokens)
    with problem.stopwatch.timing("trials"):
        trials = Trials(problem)
        first = trials.best([windows[0] for windows in by_token.values()])
        chosen = trials.best(by_token[first.token][: WINDOWS_TRIED[edit.method]])
    records = trials.records(chosen)

    why = [_why_token(problem, tokens, chosen), f"Layers {layer_list(chosen.layers)} are {chosen.rule}."]
    why += [_UNITS] * bool(problem.facts)
    if trace := next((trace for trace in traces if trace.corrupted == chosen.token), None):
        why += _about_trace(trace)
    if best := next((record for record in records if record.chosen), None):
        why.append(
            f"That did best of {counted(len(records), 'candidate')} in a short closed-form trial on the spec's own "
            f"entries, where it fixed {percent(best.efficacy)} and flipped {percent(best.damage)} of the kept entries "
            "and neighbours."
        )
    return Plan(token=chosen.token, layers=list(chosen.layers), why=why, traces=traces, trials=records)


def _why_token(problem: Problem, tokens: list[Token], chosen: Candidate) -> str:
    if chosen.token in (problem.settings.token, problem.settings.prefer):
        return f"The spec sets the token to {chosen.token}."
    if len(tokens) > 1:
        return f"The {chosen.token} was chosen from among {', '.join(tokens)}."
    return f"The token is {chosen.token}, since that is what most of the edits have."


def _about_trace(trace: Trace) -> list[str]:
    source = "right answers" if trace.answers == "right" else "the model's present answers, since too few were right"
    traced = counted(trace.statements, "entry", "entries")
    lines = [f"Effects are read at the {position_name(trace.corrupted)}, from a trace of {traced} with {source}."]
    return lines + ["The trace is flat, so it says little about which layers to edit."] * trace.flat
