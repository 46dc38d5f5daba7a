"""`trace`: the paper's causal traces of a spec's entries, as data, pictures and a page."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import get_args

from cskspec.commands.loading import loaded
from cskspec.commands.opening import opened, require_base
from cskspec.commands.options import require_options
from cskspec.engine.runner import Runner
from cskspec.patch.file import read_patch
from cskspec.plan.windows import candidate_rules, window
from cskspec.report.trace_folder import TRACE, write_trace
from cskspec.report.trace_record import (
    KINDS,
    MOST_SAMPLES,
    SAMPLES,
    STATEMENTS,
    Choice,
    ModelTrace,
    RoleTrace,
    TraceKind,
    TraceReport,
    position_name,
)
from cskspec.spec import Spec
from cskspec.spec.entry import Token
from cskspec.stopwatch import Stopwatch
from cskspec.trace.study import Scope, study
from cskspec.workers import is_leader


def causal_trace(
    spec: Spec | str | PathLike[str],
    output: str | PathLike[str],
    *,
    patch: str | PathLike[str] | None = None,
    device: str | None = None,
    statements: int = STATEMENTS,
    roles: Sequence[Token] = (),
    kinds: Sequence[TraceKind] = (),
    samples: int = SAMPLES,
    pmi: bool = False,
) -> TraceReport:
    """Trace at most `statements` of the `fix` and `keep` entries, and write `trace.json`, `trace.html` and pictures.

    By default each entry's own roles are corrupted, and every kind is traced. With a `patch`, the entries are those
    that it put right, and they are traced before and after it.
    """
    stopwatch = Stopwatch()
    _check_options(statements, roles, kinds, samples)
    scope = Scope(statements, roles, [kind for kind in KINDS if kind in (kinds or KINDS)], samples, pmi)
    program, checkpoint = opened(spec)
    TRACE.require(Path(output))
    change = None if patch is None else read_patch(Path(patch))
    if change and patch:
        require_base(program, checkpoint, change.header, Path(patch))

    with loaded(program, checkpoint, device, stopwatch) as model:
        traces = study(program, model, change, scope, stopwatch)
        report = TraceReport(
            spec=program.file,
            model=program.model.name,
            patch=None if patch is None else Path(patch).name,
            edited_layers=list(change.header.layers) if change else [],
            layer_count=model.exact.depth,
            samples=samples,
            pmi=pmi,
            seconds={stage: seconds for stage, seconds in stopwatch.read().items() if seconds},
            models=[_with_choices(trace, model.exact) for trace in traces],
        )
    if is_leader():
        write_trace(report, Path(output))
    return report


def _check_options(statements: int, roles: Sequence[str], kinds: Sequence[str], samples: int) -> None:
    needs = {
        "--statements must be at least 1": statements >= 1,
        f"--samples must be from 1 to {MOST_SAMPLES}": 1 <= samples <= MOST_SAMPLES,
        f"each --role must be one of {', '.join(get_args(Token))}": set(roles) <= set(get_args(Token)),
        f"each --kind must be one of {', '.join(KINDS)}": set(kinds) <= set(KINDS),
    }
    require_options("trace", needs)


def _with_choices(trace: ModelTrace, runner: Runner) -> ModelTrace:
    roles = [
        role.model_copy(update={"choices": {kind: _choice(role, kind, runner) for kind in role.effects}})
        for role in trace.roles
    ]
    return trace.model_copy(update={"roles": roles})


def _choice(trace: RoleTrace, kind: TraceKind, runner: Runner) -> Choice:
    effects = trace.effects[kind][position_name(trace.corrupted)].means
    editable = runner.editable(last=trace.corrupted == "last")
    rules = [rule for rule in candidate_rules(trace.corrupted) if not rule.shift]
    windows = {f"{rule.rule} {rule.window}": list(window(rule, effects, editable)) for rule in rules}
    return Choice(peak=max(editable, key=effects.__getitem__), windows=windows)
