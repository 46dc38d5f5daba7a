"""Measures a patch against a spec, on the base weights plus the patch as it was read from its file."""

from cskspec.patch.file import Patch
from cskspec.progress import track
from cskspec.report.record import Plan, Report
from cskspec.score.baseline import score_tests
from cskspec.score.exam import ask_again
from cskspec.score.judge import Judge
from cskspec.score.patching import updated_by
from cskspec.solve.problem import Problem
from cskspec.spec import Program
from cskspec.spec.lowering import task_for
from cskspec.verify.conflicts import advice, conflicts
from cskspec.verify.gates import Share, decide, require_measurable, shares_of
from cskspec.verify.rows import idle_warnings, lapse_warnings, numbered_tasks, row_of
from cskspec.verify.scores import scores_of
from cskspec.verify.side_effects import SideEffects


class Verifier:
    def __init__(self, program: Program, problem: Problem) -> None:
        """Takes the base model's measure, and refuses an idle gate, before any time is spent on solving."""
        self._program, self._problem = program, problem
        with problem.stopwatch.timing("score"):
            self._tests = score_tests(program, problem.model, problem.encoder)
        self._scored = [*problem.given, *self._tests]
        with problem.stopwatch.timing("statistics"):
            texts = problem.corpus.held_out
        with problem.stopwatch.timing("verify"):
            self._side_effects = SideEffects(problem.model, problem.encoder, texts, problem.neighbourhood)
        if problem.edits:  # an empty patch passes whatever its gates
            shares = shares_of([row_of(each, each.before, "last", {}, {}) for each in self._scored])
            require_measurable(program, shares | {"spillover": Share(0, self._side_effects.neighbour_count)})

    def report(self, patch: Patch, plan: Plan) -> Report:
        """Its `patch`, `patch_bytes` and `seconds` are for the caller to fill in."""
        program, model, encoder = self._program, self._problem.model, self._problem.encoder
        runner, given, tests = model.exact, self._problem.given, self._tests
        tasks = numbered_tasks(given)
        with (
            self._problem.stopwatch.timing("verify"),
            track("Verifying", 3) as advance,
            updated_by(runner, patch.updates, model.checkpoint),
        ):
            # Batched as they were before the patch, so that rounding alone can change no answer.
            answers = Judge(runner, encoder).answers([each.case for each in given])
            answers += ask_again(runner, encoder, [each.case for each in tests], [each.likeliest for each in tests])
            advance(1)
            spillover, flips = self._side_effects.spillover()
            advance(1)
            rise = self._side_effects.perplexity_rise()
            rows = [
                row_of(each, after, plan.token, self._problem.widened, tasks)
                for each, after in zip(self._scored, answers, strict=True)
            ]
            scores = scores_of(program, self._scored, answers)
            gates = decide(program, shares_of(rows) | {"spillover": spillover, "perplexity_rise": rise}, scores)
            passed = all(gate.passed for gate in gates)
            failed = [each.case for each, after in zip(given, answers, strict=False) if not (after.right or passed)]
            found = conflicts(runner, encoder, failed, [each.case for each in given], plan.layers)

        return Report(
            **dict(plan),
            passed=passed,
            spec=program.file,
            model=program.model.name,
            method=program.edit.method,
            scope=program.edit.scope,
            layer_count=runner.depth,
            settings=program.edit.method_settings(),
            rank=patch.header.rank,
            patch="",
            patch_bytes=0,
            digest=program.digest,
            base=patch.header.base,
            stack=list(map(str, program.base)),
            tasks={n: task_for(framing).model_dump(mode="json", exclude_none=True) for framing, n in tasks.items()},
            device=runner.device.type,
            metrics={gate.name: gate.value for gate in gates if gate.value is not None}
            | {score.name: score.after for score in scores},
            base_metrics={score.name: score.before for score in scores},
            gates=gates,
            scores=scores,
            seconds={},
            flips=flips,
            conflicts=found,
            advice=advice(gates, found, program.edit),
            warnings=[
                *program.warnings,
                *lapse_warnings(program, given),
                *idle_warnings(program, given, self._problem.left_narrow),
            ],
            entries=rows,
        )
