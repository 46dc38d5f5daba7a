"""The passes that need the model, in order: prompts, trace, plan, solve, patch, verify, report."""

from pathlib import Path

from cskspec.commands.drafts import Draft
from cskspec.commands.loading import loaded, pose
from cskspec.engine import team
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.file import read_patch, write_patch
from cskspec.patch.header import Provenance
from cskspec.plan.choose import choose
from cskspec.report.record import Plan, Report
from cskspec.solve.methods import solve
from cskspec.solve.problem import Problem
from cskspec.spec import Program
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import Checkpoint
from cskspec.verify.verifier import Verifier


def run_compile(
    program: Program, checkpoint: Checkpoint, device: str | None, draft: Draft, stopwatch: Stopwatch
) -> Report:
    """Solve into `draft` unless the cache has filled it, and measure its file as that is read back."""
    with loaded(program, checkpoint, device, stopwatch) as model:
        problem = pose(program, model, stopwatch)
        verifier = Verifier(program, problem)
        plan = draft.plan
        # If one process has to solve, all must, or it would wait for the others for ever.
        if any(team.gathered(plan is None)) or plan is None:
            if model.exact is not model.fast:
                model.exact.shed()  # as large as the weights, and of no use until the patch is measured
            plan = choose(problem, program.locate("edit", "layers"))
            _solve_into(draft.path, problem, plan, program)
            draft.remember(plan)
        return verifier.report(read_patch(draft.path), plan)


def run_verify(
    program: Program, checkpoint: Checkpoint, device: str | None, path: Path, stopwatch: Stopwatch
) -> Report:
    patch = read_patch(path)
    why = ["The token and the layers are those that the patch records."]
    plan = Plan.model_validate({"token": patch.header.token, "layers": patch.header.layers, "why": why})
    with loaded(program, checkpoint, device, stopwatch) as model:
        if any(layer >= model.exact.depth for layer in plan.layers):
            message = f"{path} records layer {max(plan.layers)}, and this model's last is {model.exact.depth - 1}"
            raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again."))
        return Verifier(program, pose(program, model, stopwatch)).report(patch, plan)


def _solve_into(path: Path, problem: Problem, plan: Plan, program: Program) -> None:
    updates = solve(problem, plan.token, plan.layers) if plan.layers else {}
    weights = {name: problem.model.network.get_parameter(f"{name}.weight") for name in updates}
    provenance = Provenance(
        base=problem.model.checkpoint.fingerprint,
        stack=program.stack,
        digest=program.digest,
        method=problem.settings.method,
        token=plan.token,
        layers=tuple(plan.layers),
        passed=False,
        gates=(),
    )
    write_patch(path, updates, weights, provenance)
