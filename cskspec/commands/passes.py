"""The passes that need the model, in order: prompts, trace, plan, solve, patch, verify, report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from cskspec.engine import team
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import Model, load_model
from cskspec.engine.projection import is_transposed
from cskspec.patch.file import read_patch, write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.update import Update
from cskspec.plan.choose import choose
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.report.folder import patch_name
from cskspec.report.record import Plan, Report
from cskspec.score.baseline import score_given, score_tests, widen
from cskspec.score.judge import Judge
from cskspec.solve.change import Change
from cskspec.solve.memit_csk import memit_csk
from cskspec.solve.problem import Problem
from cskspec.solve.refined import refined
from cskspec.spec import Program
from cskspec.spec.entry import Token
from cskspec.stopwatch import Stopwatch
from cskspec.storage.checkpoint import Checkpoint
from cskspec.verify.verifier import Verifier

METHODS: dict[str, Callable[[Problem, Token, Sequence[int]], dict[int, Change]]] = {
    "refined": refined,
    "memit_csk": memit_csk,
}


def run_compile(
    program: Program, checkpoint: Checkpoint, device: str | None, solver_key: str, stopwatch: Stopwatch
) -> tuple[Report, bytes]:
    """The report, and the patch file's content."""
    with _loaded(program, checkpoint, device, stopwatch) as model, TemporaryDirectory() as scratch:
        problem, verifier = _pose(program, model, stopwatch)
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
    with _loaded(program, checkpoint, device, stopwatch) as model:
        _, verifier = _pose(program, model, stopwatch)
        return _completed(verifier.report(patch, plan), str(path), path, stopwatch)


@contextmanager
def _loaded(program: Program, checkpoint: Checkpoint, device_name: str | None, stopwatch: Stopwatch) -> Iterator[Model]:
    device = pick_device(device_name)
    with memory_errors(), team.joined(device), torch.enable_grad():
        with stopwatch.timing("load"):
            model = load_model(checkpoint, device, program.model.dtype)
        yield model


def _pose(program: Program, model: Model, stopwatch: Stopwatch) -> tuple[Problem, Verifier]:
    """Ask the base model everything. What may be solved for and what may only be scored part ways here."""
    encoder = Encoder(model)
    with stopwatch.timing("score"):
        judge = Judge(model.exact, encoder)
        given, tests = score_given(program, judge, encoder), score_tests(program, judge, encoder)
        variants = widen(given, encoder) if program.edit.scope == "wide" else {}
    edits, holds = [each for each in given if each.is_edit], [each for each in given if not each.is_edit]
    widened = [case for cases in variants.values() for case in cases]
    corpus = Corpus(model, encoder, program.statistics_text)
    spoken_for = [each.case.entry for each in given]
    neighbourhood = Neighbourhood(
        [each.case.entry for each in edits], spoken_for, [case.entry for case in widened], corpus.prose
    )
    problem = Problem(model, encoder, program.edit, edits, holds, widened, neighbourhood, corpus, stopwatch)
    return problem, Verifier(program, problem, [*given, *tests], variants)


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
