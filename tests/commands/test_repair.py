"""`method: finetune`, on tiny real models."""

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

import cskspec
from cskspec.commands.loading import loaded, pose
from cskspec.commands.opening import opened
from cskspec.score.judge import Judge
from cskspec.score.patching import updated_by
from cskspec.solve import repair
from cskspec.solve.fitness import fitness
from cskspec.solve.methods import solve
from cskspec.spec import Edit
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache

FINETUNE = {"method": "finetune", "learning_rate": 2e-3, "batch_size": 1}
load = AutoModelForCausalLM.from_pretrained


@pytest.fixture
def problem_of(spec):
    def make(**sections):
        program, checkpoint = opened(spec(**sections))
        with loaded(program, checkpoint, "cpu", Stopwatch()) as model:
            return pose(program, model, Stopwatch())

    return make


def test_its_patch_is_verified_applied_and_exported_like_any_other(spec, judge, tmp_path, cold_cache):
    cold_cache()
    path = spec(edit=FINETUNE, keep=None)
    report, patch = cskspec.compile(path, tmp_path), tmp_path / "patch.safetensors"
    assert (report.passed, report.metrics["efficacy"], report.layers) == (True, 1, [0, 1, 2, 3])
    assert report.settings == {"seed": 0, "learning_rate": 2e-3, "margin": 0.5, "epochs": 10, "batch_size": 1}
    assert {"traces", "statistics"}.isdisjoint(each.name for each in cache.folder().iterdir())
    assert [module.dense for module in cskspec.read_header(patch).modules] == [True] * 16
    assert cskspec.verify_patch(path, patch).entries == report.entries

    cskspec.apply([patch], str(judge), tmp_path / "applied")
    again = cskspec.compile(spec(model=str(tmp_path / "applied"), keep=None), tmp_path / "again")
    assert [row.before for row in again.entries] == [row.after for row in report.entries]
    cskspec.export(patch, tmp_path / "adapter")
    adapted, tokens = PeftModel.from_pretrained(load(judge), tmp_path / "adapter"), torch.arange(300, 320)[None]
    torch.testing.assert_close(adapted(tokens).logits, load(tmp_path / "applied")(tokens).logits, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("family", "dtype"), [("gpt2", "float32"), ("llama", "bfloat16"), ("opt", "float16")])
def test_it_trains_the_named_layers_and_leaves_the_base_as_it_was(problem_of, tiny, family, dtype):
    fix = [{"prompt": "a [spider] walks on", "answer": "eight legs"}]
    edit = FINETUNE | {"epochs": 30}
    problem = problem_of(model={"name": str(tiny(family)), "dtype": dtype}, fix=fix, keep=None, edit=edit)
    model, cases = problem.model, [each.case for each in problem.edits]
    original = {name: weight.clone() for name, weight in model.network.state_dict().items()}
    margins = Judge(model.fast, problem.encoder).margins(cases)

    updates = solve(problem, "last", [1, 2])
    assert {name.removeprefix(model.family.blocks).split(".")[1] for name in updates} == {"1", "2"}
    with updated_by(model.exact, updates):
        assert Judge(model.exact, problem.encoder).answers(cases)[0].right
    torch.testing.assert_close(dict(model.network.state_dict()), original, rtol=0, atol=0)
    assert Judge(model.fast, problem.encoder).margins(cases) == margins


def test_the_best_epoch_is_restored_and_keep_serves_only_to_choose_it(problem_of, rows, monkeypatch, fp32):
    measure, history = repair._standing, []
    monkeypatch.setattr(repair, "_standing", lambda problem: history.append(measure(problem)) or history[-1])
    # The judge goes by the subject, so a lesson about cats soon spoils the rest that it knows of them.
    problem = problem_of(fix=[rows[2] | {"label": False}], keep=rows[3:], edit=FINETUNE)
    cases = [each.case for each in problem.edits + problem.holds]
    with updated_by(problem.model.exact, solve(problem, "last", range(4))):
        restored = fitness(cases, Judge(problem.model.exact, problem.encoder).answers(cases))
    assert len(history) == 10 and restored == max(history).fitness > history[-1].fitness

    one_epoch = [problem_of(keep=keep, edit=FINETUNE | {"epochs": 1}) for keep in (None, rows[3:30])]
    alone, beside_keep = ({name: each.left for name, each in solve(p, "last", [0]).items()} for p in one_epoch)
    torch.testing.assert_close(alone, beside_keep, rtol=0, atol=0)


def test_each_method_has_its_own_default_rate():
    assert Edit(method="finetune").learning_rate < 1e-3 < Edit(method="memit_csk").learning_rate
    assert Edit(method="finetune", learning_rate=1e-6).learning_rate == 1e-6


@pytest.mark.parametrize(
    ("setting", "error", "line"),
    [
        ({"layers": {"rule": "earliest"}}, "bad-layers", "rule: earliest"),
        ({"learning_rate": 0.5}, "bad-value", "learning_rate: 0.5"),
        ({"layers": "2..4"}, "no-such-layer", "layers: 2..4"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_their_line(spec, tmp_path, setting, error, line):
    path = spec(edit=FINETUNE | setting)
    with pytest.raises(cskspec.SpecError, match=error) as raised:
        cskspec.compile(path, tmp_path)
    (diagnostic,) = raised.value.diagnostics
    assert path.read_text().splitlines()[diagnostic.location.line - 1].strip() == line
