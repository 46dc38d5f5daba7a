"""A model's folder may be a stranger's: it loads as data, or is refused."""

import json
import shutil

import pytest
import torch
from transformers import modeling_utils

import cskspec
from cskspec.engine.model import load_model
from cskspec.errors import RunError, SpecError
from cskspec.patch.update import Update
from cskspec.prompts.formats import usual_format
from cskspec.score.patching import updated_by
from tests.support import entry, loaded
from tests.tiny import HEADS, WIDTH

HEAD_WIDTH = WIDTH // HEADS


@pytest.fixture
def folder(gpt2, tmp_path):
    return shutil.copytree(gpt2, tmp_path / "model")


def setting(file="config.json", **settings):
    def change(folder):
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | settings))

    return change


def test_no_code_comes_from_the_folder_or_the_hub(folder, monkeypatch):
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    setting(auto_map=classes, attn_implementation="owner/kernel")(folder)
    setting("tokenizer_config.json", auto_map={"AutoTokenizer": [None, "own.Tokenizer"]})(folder)
    for fetcher in ("kernelize", "lazy_import_flash_attention"):
        monkeypatch.setattr(modeling_utils, fetcher, lambda *_, **__: pytest.fail("a kernel was asked for"))
    model, _ = loaded(folder)
    assert model.network.config._attn_implementation == "sdpa" and not (folder / "ran").exists()


def without_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (setting(quantization_config={"quant_method": "gptq", "bits": 4}), "it is quantised"),
        (setting(configuration_files=["config.1.0.json"]), "points to another config"),
        (setting(transformers_weights="adapter_model.bin"), "not a safetensors file"),
        (setting(model_type=["gpt2"]), "model-unreadable"),
        (setting(n_layer="four"), "model-unloadable"),
        (setting(n_head=0), "model-unloadable"),
        (setting(activation_function="none"), "model-unloadable"),
        (setting(n_embd=32), "model-unloadable"),
        (setting(n_layer=5), "lacks the tensor"),
        (setting("tokenizer.json", decoder={"type": "FromTheFuture"}), "model-unloadable"),
        (without_tokenizer, "no tokenizer"),
    ],
)
def test_a_folder_that_cannot_be_run_as_it_stands_is_a_clear_error(folder, damage, message):
    damage(folder)
    with pytest.raises(RunError, match=message):
        loaded(folder)


@pytest.mark.parametrize("template", ["{{ messages.__class__.__mro__ }}", "{{ 1 / 0 }}"])
def test_a_chat_template_runs_in_a_sandbox_and_fails_clearly(folder, template):
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(SpecError, match="chat-refused"):
        loaded(folder)[1].cases([entry("fire is", answers=("hot",))])


def test_an_entrys_text_is_never_a_template(tiny):
    model, encoder = loaded(tiny("llama", chat=True))
    [case] = encoder.cases([entry("{{ 6 * 7 }} {0.real}", answers=("hot",))])
    assert "{{ 6 * 7 }} {0.real}" in model.tokenizer.decode(case.prompt)


def test_a_model_that_is_loaded_wider_is_measured_as_apply_would_store_it(tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2", dtype=torch.bfloat16), tmp_path / "model")
    setting(dtype="float32")(folder)
    model, _ = loaded(folder)
    name = model.family.module_name(0)
    weight, tokens = model.network.get_parameter(f"{name}.weight"), torch.ones(1, 256)
    update = Update.from_dense(weight * 1e-4, True)  # a twentieth of bf16's least step

    def output(updates, stored):
        with updated_by(model.exact, updates, stored):
            return model.exact.blocks[0].mlp.c_proj(tokens)

    assert weight.dtype == torch.float32 and not torch.equal(output({name: update}, None), output({}, None))
    assert torch.equal(output({name: update}, model.checkpoint), output({name: Update(0 * weight, None, True)}, None))


def test_a_copy_of_unifiedqa_keeps_its_format_under_any_name(tiny, tmp_path):
    shutil.copytree(tiny("t5"), tmp_path / "unifiedqa-tiny")
    cskspec.apply([], tmp_path / "unifiedqa-tiny", tmp_path / "fixed")
    cskspec.apply([], tmp_path / "fixed", tmp_path / "again")
    assert [usual_format(loaded(each)[0]) for each in (tiny("t5"), tmp_path / "again")] == ["flan", "unifiedqa"]


def test_a_model_whose_attention_bf16_would_blur_is_searched_in_fp32(tiny, monkeypatch):
    monkeypatch.setattr("cskspec.engine.model.search_dtype", lambda _device: torch.bfloat16)
    sound, _ = loaded(tiny("gpt_neox"))
    assert sound.fast.dtype == torch.bfloat16

    blurred = load_model(sound.checkpoint, torch.device("cpu"))
    for block in blurred.network.gpt_neox.layers:  # a bias that all keys share, as Pythia's have
        block.attention.query_key_value.bias.view(HEADS, 3, HEAD_WIDTH)[:, 1, HEAD_WIDTH // 2 :] = 1000
    assert blurred.fast.dtype == torch.float32
