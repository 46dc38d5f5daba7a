import json
import os
import shutil
import time

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from cskspec.errors import RunError
from cskspec.storage import fingerprint, layout
from cskspec.storage.checkpoint import INDEX_FILE, TASK_FILE, WEIGHTS_FILE, SavedTask, locate, save_task
from tests.tiny import FAMILIES

TASK = SavedTask(template="{statement}?", true_label=" yes", false_label=" no")


@pytest.fixture
def copy(gpt2, tmp_path):
    return shutil.copytree(gpt2, tmp_path / "my-model")


def fingerprint_of(folder):
    return locate(str(folder)).fingerprint


def edit_json(file, change):
    content = json.loads(file.read_bytes())
    change(content)
    file.write_text(json.dumps(content))


@pytest.mark.parametrize("family", FAMILIES)
def test_saving_again_in_shards_keeps_the_fingerprint(tiny, family, tmp_path):
    AutoModelForCausalLM.from_pretrained(tiny(family)).save_pretrained(tmp_path, max_shard_size="300KB")
    AutoTokenizer.from_pretrained(tiny(family)).save_pretrained(tmp_path)
    assert len(locate(str(tmp_path)).shards) > 1
    assert fingerprint_of(tmp_path) == fingerprint_of(tiny(family))


def test_bare_keys_buffers_and_a_tied_head_keep_the_fingerprint(gpt2, copy):
    tensors = {name.removeprefix("transformer."): value for name, value in load_file(gpt2 / WEIGHTS_FILE).items()}
    tensors |= {"h.0.attn.bias": torch.ones(1, 1, 8, 8), "lm_head.weight": tensors["wte.weight"].clone()}
    save_file(tensors, copy / WEIGHTS_FILE)
    assert fingerprint_of(copy) == fingerprint_of(gpt2)


@pytest.mark.parametrize("name", ["transformer.h.0.attn.c_attn.bias", "transformer.wte.weight"])
def test_one_changed_number_changes_the_fingerprint(gpt2, copy, name):
    tensors = load_file(gpt2 / WEIGHTS_FILE)
    tensors[name] = tensors[name].clone()
    tensors[name].view(-1)[-1] += 1e-6
    save_file(tensors, copy / WEIGHTS_FILE)
    assert fingerprint_of(copy) != fingerprint_of(gpt2)


def test_the_tokenizers_layout_does_not_count_but_its_tokens_do(gpt2, copy):
    AutoTokenizer.from_pretrained(gpt2).backend_tokenizer.model.save(str(copy))
    (copy / "tokenizer.json").unlink()
    assert fingerprint_of(copy) == fingerprint_of(gpt2)
    edit_json(copy / "vocab.json", lambda tokens: tokens.update(a=tokens["b"], b=tokens["a"]))
    assert fingerprint_of(copy) != fingerprint_of(gpt2)


def test_hashes_are_remembered_until_a_file_changes(copy, monkeypatch):
    time.sleep(2 * fingerprint.CLOCK_TICK_NS / 1e9)
    first = fingerprint_of(copy)
    with monkeypatch.context() as patch:
        patch.setattr(layout, "content_hash", lambda chunks: pytest.fail("the weights were read again"))
        assert fingerprint_of(copy) == first

    weights = copy / WEIGHTS_FILE
    before = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint_of(copy) != first


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: save_task(folder, TASK),
        lambda folder: (folder / "chat_template.jinja").write_text("{{ messages }}"),
        lambda folder: edit_json(folder / "config.json", lambda config: config.update(layer_norm_epsilon=0.1)),
        lambda folder: edit_json(folder / "generation_config.json", lambda config: config.update(eos_token_id=[7])),
    ],
)
def test_settings_change_the_identity_and_not_the_fingerprint(gpt2, copy, change):
    assert locate(str(copy)).identity == locate(str(gpt2)).identity
    change(copy)
    assert locate(str(copy)).identity != locate(str(gpt2)).identity
    assert fingerprint_of(copy) == fingerprint_of(gpt2)


def test_a_saved_task_is_read_back_and_validated(copy):
    assert locate(str(copy)).task is None
    save_task(copy, TASK)
    assert locate("my-model", relative_to=copy.parent).task == TASK
    edit_json(copy / TASK_FILE, lambda task: task.pop("true_label"))
    with pytest.raises(RunError, match=r"cskspec_task\.json: true_label"):
        _ = locate(str(copy)).task


def index_naming(shard):
    def change(folder):
        (folder / WEIGHTS_FILE).unlink()
        (folder / INDEX_FILE).write_text(json.dumps({"weight_map": {"a": shard}}))

    return change


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (shutil.rmtree, "model-not-found"),
        (lambda folder: (folder / "config.json").unlink(), "not-a-model"),
        (lambda folder: (folder / "adapter_config.json").touch(), "not-a-model"),
        (lambda folder: (folder / WEIGHTS_FILE).rename(folder / "pytorch_model.bin"), "no-safetensors"),
        (index_naming("absent.safetensors"), "no-safetensors"),
        (index_naming("../model.safetensors"), "model-unreadable"),
        (index_naming("pytorch_model.bin"), "model-unreadable"),
        (lambda folder: (folder / "config.json").write_text("[1"), "model-unreadable"),
        (lambda folder: (folder / "tokenizer.json").write_text('{"model": 3}'), "model-unreadable"),
        (lambda folder: os.truncate(folder / WEIGHTS_FILE, 100_000), "model-unreadable"),
        (lambda folder: (folder / WEIGHTS_FILE).write_text("a pointer to a large file"), "model-unreadable"),
    ],
)
def test_a_broken_folder_is_a_clear_error(copy, damage, code):
    damage(copy)
    with pytest.raises(RunError, match=code):
        fingerprint_of(copy)
