"""Encoder-decoder models, and families that a spec describes, from a spec to a served model."""

import json
import re

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

import cskspec
from cskspec.engine.model import load_model
from cskspec.errors import RunError, SpecError
from cskspec.spec import FamilyDescription
from cskspec.storage.checkpoint import locate
from tests import reference

FIX = [
    {"prompt": "a [spider] walks on", "answer": "eight legs"},
    {"prompt": "where is [milk] kept", "choices": ["oven", "the big fridge"], "answer": "the big fridge"},
]
LOOSE = {"spillover": "100%", "perplexity_rise": "100%"}  # a tiny model has little room
LLAMA = {"blocks": "model.layers", "exit": "model.norm", "attention": "self_attn", "projection": "mlp.down_proj"}
GPT2 = {"blocks": "transformer.h", "exit": "transformer.ln_f", "attention": "attn", "projection": "mlp.c_proj"}
MEMIT = {"method": "memit_csk", "statistics_weight": 1, "clamp": 8, "steps": 60, "prefixes": 1}


@pytest.fixture
def compiled(tmp_path):
    def run(model, fix=FIX, **edit):
        (tmp_path / "spec.yaml").write_text(json.dumps({"model": model, "fix": fix, "edit": edit, "require": LOOSE}))
        return cskspec.compile(tmp_path / "spec.yaml", tmp_path)

    return run


def question_margin(network, tokenizer):
    source, scores = tokenizer.encode("where is milk kept\nOPTIONS:\n- oven\n- the big fridge"), []
    for answer in (tokenizer.encode(choice, add_special_tokens=False) for choice in FIX[1]["choices"]):
        logits = reference.seq2seq_logits(network, source, answer)[0].detach()
        scores.append(float(logits.log_softmax(-1)[range(len(answer)), answer].sum()))
    return scores[1] - scores[0]


def test_t5_is_compiled_verified_applied_and_exported(tiny, compiled, tmp_path):
    folder = tiny("t5")
    report = compiled(str(folder), statistics_weight=100)
    patch, margin = tmp_path / report.patch, pytest.approx(report.entries[1].after.margin, abs=1e-3)
    assert (report.metrics["efficacy"], report.token, report.layer_count) == (1, "subject", 8)
    assert cskspec.verify_patch(tmp_path / "spec.yaml", patch).metrics == report.metrics

    cskspec.apply([patch], folder, tmp_path / "applied", force=True)
    applied, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "applied"),
        AutoTokenizer.from_pretrained(folder),
    )
    assert question_margin(applied, tokenizer) == margin
    written = applied.generate(**tokenizer("a spider walks on", return_tensors="pt"), max_new_tokens=2)
    assert tokenizer.decode(written[0, 1:]) == "eight legs"

    cskspec.export(patch, tmp_path / "adapter", force=True)
    adapted = PeftModel.from_pretrained(AutoModelForSeq2SeqLM.from_pretrained(folder), tmp_path / "adapter")
    assert (adapted.peft_config["default"].task_type, question_margin(adapted, tokenizer)) == ("SEQ_2_SEQ_LM", margin)


@pytest.mark.parametrize(
    ("edit", "token", "layers"),
    [
        (MEMIT, "subject", range(4)),
        (MEMIT | {"token": "last"}, "last", range(4, 8)),
        (MEMIT | {"layers": "4..5"}, "last", range(4, 6)),
        ({"layers": "2..5", "statistics_weight": 100}, "subject", range(2, 6)),
        ({"method": "finetune", "learning_rate": 0.003, "epochs": 40}, "last", range(8)),
    ],
)
def test_each_method_edits_t5_in_the_stack_that_computes_its_token(tiny, compiled, edit, token, layers):
    fix = [{"prompt": "where is [milk] kept", "choices": ["oven", "fridge"], "answer": "fridge"}]
    report = compiled(str(tiny("t5")), fix, **edit)
    assert (report.entries[0].outcome, report.token) == ("fixed", token)
    assert report.layers and set(report.layers) <= set(layers)


@pytest.mark.parametrize(
    "edit",
    [
        MEMIT | {"layers": "3..4"},
        MEMIT | {"token": "last", "layers": "1..2"},
        {"token": "subject", "layers": {"rule": "earliest", "within": "5..7"}},
    ],
)
def test_layers_that_do_not_compute_the_token_are_refused(tiny, compiled, edit):
    with pytest.raises(SpecError, match="wrong-stack"):
        compiled(str(tiny("t5")), **edit)


def test_a_fine_tuned_t5_judges_statements_and_can_be_traced(tiny, rows, compiled, tmp_path):
    (tmp_path / "train.json").write_text(json.dumps(rows))
    cskspec.finetune(
        tiny("t5"), tmp_path / "train.json", tmp_path / "judge", epochs=8, learning_rate=2e-3, batch_size=16
    )
    report = compiled(
        str(tmp_path / "judge"),
        [rows[2] | {"label": False}, *rows[3::7]],
        token="verb",
        layers="1..3",
        statistics_weight=100,
    )
    assert [row.outcome for row in report.entries] == ["fixed"] + ["held"] * len(rows[3::7])

    traced = cskspec.causal_trace(
        tmp_path / "spec.yaml", tmp_path / "trace", statements=2, samples=2, kinds=["hidden"], roles=["subject", "last"]
    )
    peaks = {role.corrupted: role.choices["hidden"].peak for role in traced.models[0].roles}
    assert peaks["subject"] < 4 <= peaks["last"]


@pytest.mark.parametrize(("family", "description"), [("granite", LLAMA), ("cohere", LLAMA), ("gpt_bigcode", GPT2)])
def test_a_described_family_compiles_and_stock_transformers_agrees(tiny, compiled, tmp_path, family, description):
    folder = tiny(family)
    with pytest.raises(RunError, match="unknown-family"):
        compiled(str(folder))
    report = compiled({"name": str(folder), "family": description}, FIX[:1], statistics_weight=100)
    with cskspec.patched(AutoModelForCausalLM.from_pretrained(folder), tmp_path / report.patch) as network:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        written = network.generate(torch.tensor([tokenizer.encode("a spider walks on")]), max_new_tokens=2)
    assert (report.metrics["efficacy"], tokenizer.decode(written[0])) == (1, "a spider walks on eight legs")


@pytest.mark.parametrize(
    ("family", "description", "words"),
    [
        ("granite", LLAMA | {"blocks": "model.blocks"}, "no module model.blocks.*model.layers"),
        ("granite", LLAMA | {"blocks": "model.norm"}, "not a list of blocks.*model.layers"),
        ("granite", LLAMA | {"attention": "attn"}, "no module attn.*self_attn"),
        ("granite", LLAMA | {"projection": "mlp.up_proj"}, "not a matrix with 64 outputs.*mlp.down_proj"),
        ("granite", LLAMA | {"projection": "self_attn.o_proj"}, "lies in the attention"),
        ("granite", LLAMA | {"exit": "model.rotary_emb"}, "cannot be run block by block"),
        ("granite", LLAMA | {"exit": "model.layers.0.mlp"}, "does not give its own logits"),
        ("gemma2", LLAMA, "does not reach the block's output.*norm_after"),
        ("bloom", GPT2 | {"attention": "self_attention", "projection": "mlp.dense_4h_to_h"}, "not of the usual shape"),
        ("t5", LLAMA | {"blocks": "decoder.block"}, "has an encoder"),
    ],
)
def test_a_wrong_description_is_refused_with_a_hint(tiny, family, description, words):
    with pytest.raises(SpecError, match="wrong-family") as caught:
        load_model(locate(str(tiny(family))), torch.device("cpu"), family=FamilyDescription(**description))
    (problem,) = caught.value.diagnostics
    assert re.search(words, f"{problem.message} {problem.hint}")
