"""The tokens that are worth considering, and for each the windows that the rules read from its trace."""

import math
from collections import Counter
from typing import NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.plan.windows import candidate_rules, describe, window
from cskspec.report.record import Trace
from cskspec.report.trace_record import position_name
from cskspec.solve.problem import Problem
from cskspec.spec import LayerRule
from cskspec.spec.entry import ROLES, Token
from cskspec.trace.summary import average_traces

REFINED_UNITS = 15_000  # of the MLPs in a window. With fewer, the edits crowd out other answers


class Candidate(NamedTuple):
    token: Token
    layers: tuple[int, ...]
    rule: str
    shifted: bool = False  # from the window that a rule gives


def tokens_for(problem: Problem, layers_at: Location) -> list[Token]:
    """It also refuses layers that the model lacks, or that none of these tokens can use."""
    tokens = _tokens(problem)
    _check_layers(problem, tokens, layers_at)
    return tokens


def candidates_for(problem: Problem, tokens: list[Token]) -> tuple[list[Trace], dict[Token, list[Candidate]]]:
    """The traces, unless the spec lists the layers; and each token's windows, the paper's first choice first."""
    if isinstance(layers := problem.settings.layers, tuple):
        return [], {token: [Candidate(token, layers, "as the spec gives them")] for token in tokens}
    with problem.stopwatch.timing("trace"):
        right, wrong = ([each.case for each in part] for part in (problem.holds, problem.edits))
        traces = average_traces(problem.model, problem.encoder, right, wrong, tokens)
    return traces, {trace.corrupted: _windows(problem, trace) for trace in traces}


def _tokens(problem: Problem) -> list[Token]:
    """The tokens worth considering: the roles that most edits have, else the commonest that they fall back on."""
    cases = [each.case for each in problem.edits]
    free = [case for case in cases if not case.entry.token]
    named = problem.settings.role_sought
    runner, layers = problem.model.fast, _named_layers(problem)
    if named == "auto" and runner.family.encoder and layers and layers[0] >= runner.family.first:
        return ["last"]  # the only one that a decoder computes
    if named == "auto" and problem.facts:
        return ["subject"]
    if named == "auto" or not free:
        shared: list[Token] = [role for role in ROLES if 2 * sum(role in case.spans for case in free) > len(free)]
        return shared or [Counter(case.token_for("subject") for case in free or cases).most_common(1)[0][0]]
    return [named if any(named in case.spans for case in free) else free[0].token_for(named)]


def _editable(problem: Problem, token: Token) -> range:
    at_end = all(each.case.position(token) == len(each.case.prompt) - 1 for each in problem.edits)
    return problem.model.fast.editable(last=at_end)


def _named_layers(problem: Problem) -> tuple[int, ...]:
    layers = problem.settings.layers
    return layers if isinstance(layers, tuple) else (layers.within or ()) if isinstance(layers, LayerRule) else ()


def _check_layers(problem: Problem, tokens: list[Token], location: Location) -> None:
    layers, named, runner = problem.settings.layers, _named_layers(problem), problem.model.fast
    depth = runner.depth
    if named and named[-1] >= depth:
        message = f"there is no layer {named[-1]}: this model has {depth}"
        raise SpecError(
            Diagnostic("no-such-layer", message, f"Layers count from zero, so use 0..{depth - 1}.", location)
        )
    closed_form = problem.settings.method == "memit_csk" and isinstance(layers, tuple)
    if runner.family.encoder and named:
        stack = _editable(problem, tokens[0])
        # A listed window must lie in the stack. A rule's bounds need only reach into it.
        outside = named[0] >= stack.stop or named[-1] < stack.start
        if not set(named) <= set(stack) if closed_form else outside and isinstance(layers, LayerRule):
            message = f"only layers {stack[0]}..{stack[-1]} of this model compute the {position_name(tokens[0])}"
            hint = "The roles are edited in the encoder, and `token: last` in the decoder. Choose layers in one."
            raise SpecError(Diagnostic("wrong-stack", message, hint, location))
    elif closed_form and named[-1] >= max(_editable(problem, token).stop for token in tokens):
        message = f"a change after layer {depth - 1} cannot reach the answer, unless it is made at the last token"
        raise SpecError(
            Diagnostic("layer-too-late", message, "End the window earlier, or use `token: last`.", location)
        )


def _windows(problem: Problem, trace: Trace) -> list[Candidate]:
    token, layers = trace.corrupted, problem.settings.layers
    effects, editable = trace.effects[position_name(token)], _editable(problem, token)
    if isinstance(layers, LayerRule):
        rules = [layers]
    elif problem.settings.method == "refined":
        # Refinement needs wide windows with layers above them. The lowest keys say little more than which word
        # this is, so a change there reaches every text with that word.
        runner = problem.model.fast
        stack = editable if runner.family.encoder else range(runner.depth)
        depth, size = len(stack), max(5, math.ceil(REFINED_UNITS / runner.key_width()))
        low, high = stack[max(0, (depth - 6) // 4)], stack[(2 * depth - 1) // 3]
        if problem.facts:  # the lowest layers have not yet put a name's tokens together
            low = depth // 4
        change = {"within": (low, high), "window": min(size, high - low + 1)}
        rules = [rule.model_copy(update=change) for rule in candidate_rules(token) if rule.window == 5]
    else:
        rules = candidate_rules(token)
    windows: dict[tuple[int, ...], Candidate] = {}
    for rule in rules:
        chosen = window(rule, effects, editable)
        windows.setdefault(chosen, Candidate(token, chosen, describe(rule), shifted=rule.shift != 0 and len(rules) > 1))
    return list(windows.values())
