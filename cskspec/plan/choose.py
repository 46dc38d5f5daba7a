"""Resolves `edit.token` and `edit.layers`, and says why."""

from collections import Counter

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.plan.trials import Candidate, Trials
from cskspec.plan.windows import candidate_rules, describe, window
from cskspec.report.record import Plan, Trace
from cskspec.report.trace_record import position_name
from cskspec.report.wording import counted, layer_list, percent
from cskspec.solve.problem import Problem
from cskspec.spec import LayerRule
from cskspec.spec.entry import ROLES, Token
from cskspec.trace.summary import average_traces

# A trial predicts the closed form's result. Refinement makes up for a poor start, so it is worth fewer of them.
WINDOWS_TRIED = {"memit_csk": 8, "refined": 2}


def choose(problem: Problem, layers_at: Location) -> Plan:
    edit = problem.settings
    if not problem.edits:
        why = ["There is nothing to fix, so no layer is edited."]
        return Plan(token="last" if edit.token == "auto" else edit.token, layers=[], why=why)
    tokens = _tokens(problem)
    _check_layers(problem, tokens, layers_at)
    if edit.method == "finetune":
        layers = edit.layers if isinstance(edit.layers, tuple) else range(problem.model.fast.depth)
        why = [f"Fine-tuning changes every matrix of layers {layer_list(layers)}, for the answer after the last token."]
        return Plan(token="last", layers=list(layers), why=why)
    traces = []
    if isinstance(edit.layers, tuple) and not problem.uses_closed_form:
        why = [f"The spec gives the layers, {layer_list(edit.layers)}. Refinement changes them at every token."]
        return Plan(token=tokens[0], layers=list(edit.layers), why=why)
    if not isinstance(edit.layers, tuple):
        with problem.stopwatch.timing("trace"):
            right, wrong = ([each.case for each in part] for part in (problem.holds, problem.edits))
            traces = average_traces(problem.model, problem.encoder, right, wrong, tokens)
    by_token = {
        token: _windows(problem, token, next((t for t in traces if t.corrupted == token), None)) for token in tokens
    }

    with problem.stopwatch.timing("trials"):
        trials = Trials(problem)
        first = trials.best([windows[0] for windows in by_token.values()])
        chosen = trials.best(by_token[first.token][: WINDOWS_TRIED[edit.method]])
    records = trials.records(chosen)

    why = [_why_token(problem, tokens, chosen), f"Layers {layer_list(chosen.layers)} are {chosen.rule}."]
    if trace := next((trace for trace in traces if trace.corrupted == chosen.token), None):
        why += _about_trace(trace)
    if best := next((record for record in records if record.chosen), None):
        why.append(
            f"That did best of {counted(len(records), 'candidate')} in a short closed-form trial on the spec's own "
            f"entries, where it fixed {percent(best.efficacy)} and flipped {percent(best.damage)} of the kept entries "
            "and neighbours."
        )
    return Plan(token=chosen.token, layers=list(chosen.layers), why=why, traces=traces, trials=records)


def _tokens(problem: Problem) -> list[Token]:
    """The tokens worth considering: the roles that most edits have, else the commonest that they fall back on."""
    cases = [each.case for each in problem.edits]
    free = [case for case in cases if not case.entry.token]
    if problem.settings.token == "auto" or not free:
        shared: list[Token] = [role for role in ROLES if 2 * sum(role in case.spans for case in free) > len(free)]
        return shared or [Counter(case.token_for("subject") for case in free or cases).most_common(1)[0][0]]
    named = problem.settings.token
    return [named if any(named in case.spans for case in free) else free[0].token_for(named)]


def _editable(problem: Problem, token: Token) -> int:
    """How many layers can matter. After the last one, only the last token's state is read."""
    at_end = all(each.case.position(token) == len(each.case.prompt) - 1 for each in problem.edits)
    return max(1, problem.model.fast.depth - (not at_end))


def _check_layers(problem: Problem, tokens: list[Token], location: Location) -> None:
    layers, depth = problem.settings.layers, problem.model.fast.depth
    named = layers if isinstance(layers, tuple) else (layers.within or ()) if isinstance(layers, LayerRule) else ()
    if named and named[-1] >= depth:
        message = f"there is no layer {named[-1]}: this model has {depth}"
        raise SpecError(
            Diagnostic("no-such-layer", message, f"Layers count from zero, so use 0..{depth - 1}.", location)
        )
    closed_form = problem.settings.method == "memit_csk" and isinstance(layers, tuple)
    if closed_form and named[-1] >= max(_editable(problem, token) for token in tokens):
        message = f"a change after layer {depth - 1} cannot reach the answer, unless it is made at the last token"
        raise SpecError(
            Diagnostic("layer-too-late", message, "End the window earlier, or use `token: last`.", location)
        )


def _windows(problem: Problem, token: Token, trace: Trace | None) -> list[Candidate]:
    layers = problem.settings.layers
    if isinstance(layers, tuple) or trace is None:
        assert isinstance(layers, tuple)
        return [Candidate(token, layers, "as the spec gives them")]
    effects = trace.effects[position_name(token)][: _editable(problem, token)]
    if isinstance(layers, LayerRule):
        rules = [layers]
    elif problem.settings.method == "refined":
        # Refinement needs wide windows with layers above them. The lowest keys say little more than which word
        # this is, so a change there reaches every text with that word.
        depth = problem.model.fast.depth
        within = (depth // 12, (2 * depth - 1) // 3)
        rules = [rule.model_copy(update={"within": within}) for rule in candidate_rules(token) if rule.window == 5]
    else:
        rules = candidate_rules(token)
    windows: dict[tuple[int, ...], Candidate] = {}
    for rule in rules:
        chosen = window(rule, effects)
        windows.setdefault(chosen, Candidate(token, chosen, describe(rule)))
    return list(windows.values())


def _why_token(problem: Problem, tokens: list[Token], chosen: Candidate) -> str:
    if problem.settings.token == chosen.token:
        return f"The spec sets the token to {chosen.token}."
    if len(tokens) > 1:
        return f"The {chosen.token} was chosen from among {', '.join(tokens)}."
    return f"The token is {chosen.token}, since that is what most of the edits have."


def _about_trace(trace: Trace) -> list[str]:
    source = "right answers" if trace.answers == "right" else "the model's present answers, since too few were right"
    traced = counted(trace.statements, "entry", "entries")
    lines = [f"Effects are read at the {position_name(trace.corrupted)}, from a trace of {traced} with {source}."]
    return lines + ["The trace is flat, so it says little about which layers to edit."] * trace.flat
