"""MEND, from training an editor to a patch that faces the gates."""

import itertools
import json
import random
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import cskspec
from cskspec.errors import RunError, SpecError
from cskspec.patch.file import read_patch
from cskspec.solve.mend.editor import mlp_shapes
from cskspec.solve.mend.examples import draw_episode
from cskspec.solve.mend.gradients import Answers, gradients_of
from cskspec.storage.layout import read_layout
from tests import reference
from tests.support import entry, loaded

PLACES = ["oven", "fridge", "river", "house"]
QUESTIONS = [
    {"prompt": f"where is the {kind} {thing} kept", "choices": PLACES, "answer": "house"}
    for kind, thing in itertools.product(["hot", "cold", "red", "big"], ["milk", "oil", "bread", "dog", "car", "glass"])
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("mend") / "questions.json"
    path.write_text(json.dumps(QUESTIONS))
    return path


@pytest.fixture(scope="module")
def editor(tiny, data):
    cskspec.train_editor(tiny("t5"), data, data.with_name("editor.safetensors"), steps=60, edits=2, rank=8)
    return data.with_name("editor.safetensors")


@pytest.fixture
def mended(tmp_path, tiny, editor):
    """Writes a spec that names a copy of the editor. Of its two questions, the model gets at least one wrong."""
    shutil.copy(editor, tmp_path / "editor.safetensors")

    def write(model="t5", **edit):
        fix = [QUESTIONS[0] | {"answer": "oven"}, QUESTIONS[9] | {"answer": "river"}]
        edit = {"method": "mend", "editor": "editor.safetensors"} | edit
        (tmp_path / "spec.yaml").write_text(json.dumps({"model": str(tiny(model)), "fix": fix, "edit": edit}))
        return tmp_path / "spec.yaml"

    return write


@pytest.mark.usefixtures("fp32")
@pytest.mark.parametrize(("family", "matrices"), [("t5", 12), ("gpt2", 6), ("opt", 6)])
def test_the_editor_is_given_the_factors_of_stock_gradients(tiny, family, matrices):
    model, encoder = loaded(tiny(family))
    (case,) = encoder.cases([entry("a spider walks on", answers=("eight legs",), match="prefix")])
    names = list(mlp_shapes(model.fast))
    found = gradients_of(model.fast, Answers(model.fast, encoder, [case], 1), names)

    weights = [model.network.get_submodule(name).weight.requires_grad_() for name in names]
    if family == "t5":
        logits = reference.seq2seq_logits(model.network, list(case.prompt[:-1]), case.answer)[0]
    else:
        logits = model.network(torch.tensor([case.prompt + case.answer[:-1]])).logits[0, -len(case.answer) :]
    expected = torch.autograd.grad(-torch.nn.functional.cross_entropy(logits, torch.tensor(case.answer)), weights)
    assert len(names) == matrices
    for (pulls, inputs), gradient in zip(found.values(), expected, strict=True):
        torch.testing.assert_close(pulls.T @ inputs, gradient.T if family == "gpt2" else gradient, atol=1e-4, rtol=1e-3)


def test_an_equivalent_wants_its_edits_answer_in_other_words(tiny):
    _, encoder = loaded(tiny("t5"))
    entries = [entry(row["prompt"], kind="question", choices=tuple(PLACES), answers=("house",)) for row in QUESTIONS]
    edits, equivalents, others = draw_episode(encoder, encoder.cases(entries), 10, random.Random(0))
    assert [case.answer for case in equivalents] == [case.answer for case in edits]
    assert len({case.answer for case in edits}) > 1
    assert all(new.entry.text != old.entry.text for new, old in zip(equivalents, edits, strict=True))
    assert not {case.prompt for case in edits} & {case.prompt for case in others}


def test_training_lowers_the_loss_and_gives_the_same_bytes_again(gpt2, data, tmp_path, command):
    def trained(name, rate):
        result = cskspec.train_editor(gpt2, data, tmp_path / name, steps=40, edits=2, rank=8, learning_rate=rate)
        return 0.1 * result.edit_loss + result.locality_loss

    assert trained("learnt", 1e-3) < trained("idle", 1e-12)  # on the same draws
    status, printed = command("mend", gpt2, data, "-o", "again", "--steps", 40, "--edits", 2, "--rank", 8)
    assert (status, (tmp_path / "again").read_bytes()) == (0, (tmp_path / "learnt").read_bytes()), printed


def test_a_patch_changes_the_last_mlps_of_both_stacks_and_faces_the_gates(mended, tmp_path):
    report = cskspec.compile(mended(), tmp_path / "out")
    changed = read_patch(tmp_path / "out" / report.patch).updates
    assert {name.partition(".layer")[0] for name in changed} == {
        f"{stack}.block.{index}" for stack in ("encoder", "decoder") for index in (2, 3)
    }
    assert (report.method, report.layers, report.metrics["efficacy"]) == ("mend", [2, 3, 6, 7], 1)
    assert {gate.name for gate in report.gates} >= {"efficacy", "spillover", "perplexity_rise"}
    assert cskspec.verify_patch(tmp_path / "spec.yaml", tmp_path / "out" / report.patch).metrics == report.metrics


def rewritten(path, change):
    metadata, tensors = read_layout(path).metadata, load_file(path)
    save_file(change({name: tensor.clone() for name, tensor in tensors.items()}), path, metadata)


def test_the_editors_content_counts_in_the_digest_and_its_name_does_not(mended, editor, tmp_path):
    first = cskspec.check(mended()).program.digest
    assert cskspec.check(mended(editor=str(editor))).program.digest == first
    rewritten(tmp_path / "editor.safetensors", lambda tensors: {name: 2 * each for name, each in tensors.items()})
    assert cskspec.check(mended()).program.digest != first


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"editor": None}, "missing-key"),
        ({"editor": "absent.safetensors"}, "file-not-found"),
        ({"method": "refined"}, "bad-value"),
        ({"layers": "1..2"}, "bad-layers"),
    ],
)
def test_check_finds_a_spec_that_misuses_an_editor(mended, edit, code):
    assert [problem.code for problem in cskspec.check(mended(**edit)).diagnostics] == [code]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_text("no editor"),
        lambda path: save_file({"weight": torch.ones(2)}, path),
        lambda path: rewritten(path, lambda tensors: dict(list(tensors.items())[1:])),
        lambda path: rewritten(path, lambda tensors: {name: each * torch.nan for name, each in tensors.items()}),
    ],
)
def test_a_damaged_editor_is_refused(mended, tmp_path, damage):
    damage(tmp_path / "editor.safetensors")
    with pytest.raises(SpecError, match=r"spec\.yaml:1:.*not-an-editor"):
        cskspec.compile(mended(), tmp_path / "out")


def test_another_models_editor_is_refused(mended, tmp_path):
    with pytest.raises(SpecError, match="wrong-editor"):
        cskspec.compile(mended("first_t5"), tmp_path / "out")


def test_training_refuses_a_taken_name_and_too_little_data(gpt2, data, editor, tmp_path):
    with pytest.raises(RunError, match="output-exists"):
        cskspec.train_editor(gpt2, data, editor)
    with pytest.raises(SpecError, match="need 40 entries, and there are 24"):
        cskspec.train_editor(gpt2, data, tmp_path / "new", edits=20)
