"""The passes that need the model, in order: prompts, trace, plan, solve, patch, verify, report."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from cskspec.commands.loading import loaded, pose
from cskspec.engine import team
from cskspec.engine.model import Model
from cskspec.engine.projection import is_transposed
from cskspec.patch.file import read_patch, write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.update import Update
from cskspec.plan.choose import choose
from cskspec.report.folder import patch_name
from cskspec.report.record import Plan, Report
from cskspec.solve.change import Change
from cskspec.solve.memit_csk import memit_csk
from cskspec.solve.problem import Problem
from cskspec.solve.refined import refined
from cskspec.spec import Program
from cskspec.spec.entry import Token
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import Checkpoint

METHODS: dict[str, Callable[[Problem, Token, Sequence[int]], dict[int, Change]]] = {
    "refined": refined,
    "memit_csk": memit_csk,
}


def run_compile(
    program: Program, checkpoint: Checkpoint, device: str | None, solver_key: str, stopwatch: Stopwatch
) -> tuple[Report, bytes]:
    """The report, and the patch file's content."""
    with loaded(program, checkpoint, device, stopwatch) as model, TemporaryDirectory() as scratch:
        problem, verifier = pose(program, model, stopwatch)
        plan, changes = _solve(problem, program, model.cache_key(solver_key, team.size()))

        path = Path(scratch, "patch.safetensors")
        provenance = Provenance(
            base=checkpoint.fingerprint,
            digest=program.digest,
            method=program.edit.method,
            token=plan.token,
            layers=tuple(plan.layers),
            passed=False,
            gates=(),
        )
        # The patch is measured as it is read back, and then written again with its verdict.
        _write(path, model, changes, provenance)
        report = verifier.report(read_patch(path), plan)
        _write(path, model, changes, Provenance(**dict(provenance) | {"passed": report.passed, "gates": report.gates}))
        return _completed(report, patch_name(report.passed), path, stopwatch), path.read_bytes()


def run_verify(
    program: Program, checkpoint: Checkpoint, device: str | None, path: Path, stopwatch: Stopwatch
) -> Report:
    patch = read_patch(path)
    why = ["The token and the layers are those that the patch records."]
    plan = Plan.model_validate({"token": patch.header.token, "layers": patch.header.layers, "why": why})
    with loaded(program, checkpoint, device, stopwatch) as model:
        _, verifier = pose(program, model, stopwatch)
        return _completed(verifier.report(patch, plan), str(path), path, stopwatch)


def _solve(problem: Problem, program: Program, key: str) -> tuple[Plan, dict[int, Change]]:
    """Cached, so that a new test or a tighter gate costs only the measuring."""
    if not problem.edits:
        token = "last" if program.edit.token == "auto" else program.edit.token
        return Plan(token=token, layers=[], why=["There is nothing to fix, so no layer is edited."]), {}

    def solve() -> dict[str, torch.Tensor]:
        plan = choose(problem, program.locate("edit", "layers"))
        changes = METHODS[program.edit.method](problem, plan.token, plan.layers)
        factors = {
            f"{layer}.{name}": part.cpu() for layer, each in changes.items() for name, part in each._asdict().items()
        }
        return factors | {"plan": torch.tensor(list(plan.model_dump_json().encode()), dtype=torch.uint8)}

    stored = team.cached("solutions", key, solve)
    plan = Plan.model_validate_json(stored["plan"].numpy().tobytes())
    return plan, {layer: Change(stored[f"{layer}.values"], stored[f"{layer}.keys"]) for layer in plan.layers}


def _write(path: Path, model: Model, changes: Mapping[int, Change], provenance: Provenance) -> None:
    updates, weights = {}, {}
    for layer, (values, keys) in changes.items():
        name, module = model.family.module_name(layer), model.exact.edited_module(layer)
        updates[name] = Update(keys.T, values.T, True) if is_transposed(module) else Update(values, keys, False)
        weights[name] = module.get_parameter("weight")
    write_patch(path, updates, weights, provenance)


def _completed(report: Report, name: str, path: Path, stopwatch: Stopwatch) -> Report:
    return report.model_copy(update={"patch": name, "patch_bytes": path.stat().st_size, "seconds": stopwatch.read()})
