import json

import pytest
import torch
from peft import PeftModel, PeftModelForSeq2SeqLM
from transformers import AutoModelForCausalLM, T5Config, T5ForConditionalGeneration

from cskspec.errors import SpecError
from cskspec.patch.apply import apply
from cskspec.patch.export import export
from cskspec.patch.file import write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.patched import patched
from cskspec.patch.update import Update

load = AutoModelForCausalLM.from_pretrained
PASSED = Provenance(base="b", digest="d", method="finetune", token="last", layers=[0], passed=True, gates=[])


def rank_of(adapter):
    return json.loads((adapter / "adapter_config.json").read_bytes())["r"]


@pytest.mark.filterwarnings("error::UserWarning")  # PEFT only warns of a wrong key or layout
@pytest.mark.parametrize("family", ["gpt2", "llama", "opt", "gpt_neox"])
@pytest.mark.parametrize(("ranks", "rank"), [({1: 3, 2: 9}, 16), ({0: 1, 3: 60}, 64)])
def test_the_adapter_gives_the_applied_models_logits(tiny, make_patch, tmp_path, family, ranks, rank):
    folder, tokens = tiny(family), torch.arange(300, 320)[None]
    patch = make_patch(folder, ranks=ranks)
    apply([patch], str(folder), tmp_path / "applied")
    assert export(patch, tmp_path / "adapter") == []
    assert rank_of(tmp_path / "adapter") == rank

    wanted = load(tmp_path / "applied")(tokens).logits
    adapted = PeftModel.from_pretrained(load(folder), tmp_path / "adapter")
    torch.testing.assert_close(adapted(tokens).logits, wanted, rtol=0, atol=1e-4)
    assert (load(folder)(tokens).logits - wanted).abs().max() > 0.1


def test_a_failed_patch_needs_force_and_an_empty_one_is_refused(gpt2, make_patch, tmp_path):
    failed = make_patch(gpt2, passed=False)
    for patch, code in [(failed, "patch-failed"), (make_patch(gpt2, ranks={}), "patch-empty")]:
        with pytest.raises(SpecError, match=code):
            export(patch, tmp_path / "adapter")
    export(failed, tmp_path / "adapter", force=True)
    assert rank_of(tmp_path / "adapter") == 8


def test_a_rank_beyond_vllm_is_kept_with_a_warning(tmp_path):
    identity = torch.eye(520)
    write_patch(tmp_path / "patch", {"mlp": Update.from_dense(identity, False)}, {"mlp": identity}, PASSED)
    assert [warning.code for warning in export(tmp_path / "patch", tmp_path / "adapter")] == ["rank-too-high"]
    assert rank_of(tmp_path / "adapter") == 520


def test_an_encoder_decoder_gets_its_own_kind_of_adapter(tmp_path):
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(T5Config(vocab_size=32, d_model=8, d_kv=4, d_ff=16, num_layers=1)).eval()
    name, tokens = "encoder.block.0.layer.1.DenseReluDense.wo", torch.arange(8)[None]
    update = Update(torch.randn(8, 2), torch.randn(2, 16), False)
    write_patch(tmp_path / "patch", {name: update}, {name: model.get_parameter(f"{name}.weight")}, PASSED)
    with patched(model, tmp_path / "patch"):
        wanted = model(tokens, decoder_input_ids=tokens).logits
    export(tmp_path / "patch", tmp_path / "adapter")
    adapted = PeftModel.from_pretrained(model, tmp_path / "adapter")
    assert isinstance(adapted, PeftModelForSeq2SeqLM)
    torch.testing.assert_close(adapted(tokens, decoder_input_ids=tokens).logits, wanted, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("ranks", "rank"), [({2: 6, 3: 4}, 16), ({1: 60, 2: 62}, 64)])
def test_a_stack_becomes_one_adapter(gpt2, make_patch, tmp_path, ranks, rank):
    first, tokens = make_patch(gpt2), torch.arange(300, 320)[None]
    apply([first], gpt2, tmp_path / "middle")
    second = make_patch(tmp_path / "middle", ranks=ranks, seed=1)
    apply([first, second], gpt2, tmp_path / "applied")
    export([first, second], tmp_path / "adapter")
    assert rank_of(tmp_path / "adapter") == rank
    adapted = PeftModel.from_pretrained(load(gpt2), tmp_path / "adapter")
    torch.testing.assert_close(adapted(tokens).logits, load(tmp_path / "applied")(tokens).logits, rtol=0, atol=1e-4)
    with pytest.raises(SpecError, match="wrong-base"):
        export([first, make_patch(gpt2, seed=2)], tmp_path / "siblings")
