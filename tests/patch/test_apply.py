import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from cskspec.errors import RunError, SpecError
from cskspec.patch.apply import apply, stacked
from cskspec.patch.header import read_header
from cskspec.patch.patched import patched
from cskspec.patch.stack import Step
from cskspec.storage.checkpoint import APPLIED_FILE, WEIGHTS_FILE, SavedTask, locate, save_task
from tests.tiny import FAMILIES

load = AutoModelForCausalLM.from_pretrained


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def stack(gpt2, make_patch, tmp_path):
    """Two patches that share a layer, and the model between them."""
    first, middle = make_patch(gpt2), tmp_path / "middle"
    apply([first], str(gpt2), middle)
    return first, middle, make_patch(middle, ranks={2: 4, 3: 4}, seed=1)


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("family", "options"),
    [*((family, {}) for family in FAMILIES), ("gpt2", {"dtype": torch.bfloat16}), ("llama", {"dtype": torch.float16})],
)
def test_the_folder_holds_the_bits_that_patched_gives(tiny, make_patch, output, family, options):
    folder = tiny(family, **options)
    patch = make_patch(folder, ranks={1: 3, 2: 60})
    apply([patch], str(folder), output)
    with patched(load(folder), patch) as model:
        assert_same_weights(load(output), model)


@pytest.mark.parametrize("sharded", [True, False])
def test_only_the_edited_matrices_differ_in_a_resaved_base(gpt2, make_patch, tmp_path, output, sharded):
    base = shutil.copytree(gpt2, tmp_path / "base", ignore=shutil.ignore_patterns(WEIGHTS_FILE))
    if sharded:
        load(gpt2).save_pretrained(base, max_shard_size="300KB")
    else:
        bare = {name.removeprefix("transformer."): value for name, value in load_file(gpt2 / WEIGHTS_FILE).items()}
        save_file(bare | {"h.0.attn.bias": torch.ones(8, 8)}, base / WEIGHTS_FILE)
    apply([make_patch(gpt2)], str(base), output)
    changed = {
        name.removeprefix("transformer.")
        for shard in base.glob("*.safetensors")
        for name, value in load_file(shard).items()
        if not torch.equal(value, load_file(output / shard.name)[name])
    }
    assert changed == {"h.1.mlp.c_proj.weight", "h.2.mlp.c_proj.weight"}
    assert locate(str(base)).fingerprint == locate(str(gpt2)).fingerprint


def test_the_models_companions_are_kept_and_stale_weights_are_not(tiny, make_patch, tmp_path, output):
    base = shutil.copytree(tiny("llama", chat=True), tmp_path / "base")
    save_task(base, SavedTask(template="{statement}?", true_label=" yes", false_label=" no"))
    (base / "pytorch_model.bin").write_text("unpatched weights")
    apply([make_patch(base)], str(base), output)
    assert AutoTokenizer.from_pretrained(output).chat_template == AutoTokenizer.from_pretrained(base).chat_template
    assert load(output).generation_config.eos_token_id == load(base).generation_config.eos_token_id
    assert locate(str(output)).task.true_label == " yes"
    assert not (output / "pytorch_model.bin").exists()


def test_a_stack_gives_one_model_at_once_in_steps_or_in_memory(gpt2, stack, tmp_path, output):
    first, middle, second = stack
    apply([first, second], str(gpt2), output)
    apply([second], str(middle), tmp_path / "stepwise")
    for name in (WEIGHTS_FILE, APPLIED_FILE):
        assert (output / name).read_bytes() == (tmp_path / "stepwise" / name).read_bytes()
    with patched(load(gpt2), first) as model, patched(model, second):
        assert_same_weights(load(output), model)

    record = json.loads((output / APPLIED_FILE).read_bytes())
    assert [patch["checksum"] for patch in record["patches"]] == [read_header(p).checksum for p in (first, second)]
    assert record["fingerprint"] == locate(str(output)).fingerprint
    assert record["fingerprint"] == stacked(locate(str(gpt2)), [Step.read(first), Step.read(second)]).fingerprint


def test_a_wrong_stack_is_refused_even_by_force(tiny, gpt2, llama, stack, make_patch, tmp_path, output):
    first, middle, second = stack
    sibling, foreign = make_patch(gpt2, seed=2), make_patch(llama)
    before = set(tmp_path.iterdir())
    for patches, model, code in [
        ([first], tiny("gpt2", seed=1), "wrong-base"),
        ([second], gpt2, "wrong-base"),
        ([first, sibling], gpt2, "wrong-base"),
        ([first, foreign], gpt2, "wrong-base"),
        ([second, first], gpt2, "wrong-order"),
        ([first, first], gpt2, "patch-already-applied"),
        ([first], middle, "patch-already-applied"),
    ]:
        with pytest.raises(SpecError, match=code):
            apply(patches, str(model), output, force=True)
    assert set(tmp_path.iterdir()) == before


def test_a_failed_patch_needs_force_and_is_recorded_as_failed(gpt2, make_patch, output):
    patch = make_patch(gpt2, passed=False)
    with pytest.raises(SpecError, match=r"patch-failed .*kept"):
        apply([patch], str(gpt2), output)
    apply([patch], str(gpt2), output, force=True)
    assert json.loads((output / APPLIED_FILE).read_bytes())["patches"][0]["passed"] is False


def test_an_empty_patch_gives_a_copy(gpt2, make_patch, output):
    apply([make_patch(gpt2, ranks={})], str(gpt2), output)
    assert (output / WEIGHTS_FILE).read_bytes() == (gpt2 / WEIGHTS_FILE).read_bytes()


def test_the_base_is_never_the_output(gpt2, make_patch):
    with pytest.raises(RunError, match="output-exists"):
        apply([make_patch(gpt2)], str(gpt2), gpt2)


def test_a_users_files_are_never_written_over_even_by_force(gpt2, make_patch, output):
    output.mkdir()
    (output / "config.json").write_text("mine")
    with pytest.raises(RunError, match="output-exists"):
        apply([make_patch(gpt2)], str(gpt2), output, force=True)
    assert [(file.name, file.read_text()) for file in output.iterdir()] == [("config.json", "mine")]


def test_checking_needs_no_numpy_and_applying_no_torch(gpt2, make_patch, output):
    script = """
import sys
from pathlib import Path
patch, model, output = map(Path, sys.argv[1:])
from cskspec.patch.header import read_header
assert read_header(patch).passed and "numpy" not in sys.modules
from cskspec.patch.apply import apply
apply([patch], str(model), output)
assert not {"torch", "transformers", "huggingface_hub"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, make_patch(gpt2), gpt2, output], check=True)
    assert (output / WEIGHTS_FILE).exists()
