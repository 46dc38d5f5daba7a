import json

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from cskspec.errors import SpecError
from cskspec.patch.apply import apply
from cskspec.patch.export import export
from cskspec.patch.file import write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.update import Update

load = AutoModelForCausalLM.from_pretrained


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
    provenance = Provenance(base="b", digest="d", method="finetune", token="last", layers=[0], passed=True, gates=[])
    identity = torch.eye(520)
    write_patch(tmp_path / "patch", {"mlp": Update.from_dense(identity, False)}, {"mlp": identity}, provenance)
    assert [warning.code for warning in export(tmp_path / "patch", tmp_path / "adapter")] == ["rank-too-high"]
    assert rank_of(tmp_path / "adapter") == 520
