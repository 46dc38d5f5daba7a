import re
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

from cskspec.errors import SpecError
from cskspec.patch.file import read_patch
from cskspec.patch.patched import patched

DTYPES = [torch.float32, torch.bfloat16, torch.float16]


def bits(model):
    return {name: tensor.view(torch.uint8).numpy().tobytes() for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize("stored", DTYPES)
@pytest.mark.parametrize("loaded", DTYPES)
def test_weights_change_and_come_back_in_any_dtype(tiny, make_patch, stored, loaded):
    folder = tiny("llama", dtype=stored)
    model, patch = AutoModelForCausalLM.from_pretrained(folder, dtype=loaded), read_patch(make_patch(folder))
    before = bits(model)
    with patched(model, patch):
        changed = {name for name, content in bits(model).items() if content != before[name]}
    assert changed == {f"{name}.weight" for name in patch.updates}
    assert bits(model) == before


def test_a_patch_compiled_in_bf16_fits_the_fp32_model(gpt2, make_patch):
    model = AutoModelForCausalLM.from_pretrained(gpt2)
    before = bits(model)
    with patched(model, str(make_patch(gpt2, dtype=torch.bfloat16))):
        assert bits(model) != before


def test_weights_come_back_after_an_exception(gpt2, make_patch):
    model = AutoModelForCausalLM.from_pretrained(gpt2)
    before = bits(model)
    with pytest.raises(KeyboardInterrupt), patched(model, make_patch(gpt2)):
        raise KeyboardInterrupt
    assert bits(model) == before


def test_a_second_application_is_refused(gpt2, make_patch):
    model, patch = AutoModelForCausalLM.from_pretrained(gpt2), make_patch(gpt2)
    with patched(model, patch), pytest.raises(SpecError, match="patch-already-applied"), patched(model, patch):
        pytest.fail("the block ran")


def test_another_base_is_refused_and_left_alone(gpt2, llama, make_patch):
    tuned = AutoModelForCausalLM.from_pretrained(gpt2)
    tuned.transformer.h[2].mlp.c_proj.weight.data[0, 0] += 1  # the second matrix, so the first must be put back
    for model in (tuned, AutoModelForCausalLM.from_pretrained(llama)):
        before = bits(model)
        with pytest.raises(SpecError, match="wrong-base"), patched(model, make_patch(gpt2)):
            pytest.fail("the block ran")
        assert bits(model) == before


def test_the_manuals_plain_torch_applies_a_patch(gpt2, make_patch, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "patches.md").read_text(encoding="utf-8")
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "load_file" in code]
    patch = make_patch(gpt2, ranks={1: 3, 2: 60}).rename(tmp_path / "patch.safetensors")
    monkeypatch.chdir(tmp_path)
    plain, model = AutoModelForCausalLM.from_pretrained(gpt2), AutoModelForCausalLM.from_pretrained(gpt2)
    exec(example, {"model": plain})
    with patched(model, patch):
        torch.testing.assert_close(plain.state_dict(), model.state_dict())
