import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import cskspec
from cskspec.patch.file import read_patch
from cskspec.report.trace_record import KINDS, TraceReport
from cskspec.trace import sample
from cskspec.trace.effects import Recipe, Site
from tests.support import loaded, statement

QUICK = {"statements": 3, "roles": ["verb"], "kinds": ["severed_mlp"], "samples": 2}


def texts(model):
    return [entry.text for entry in model.entries]


def numbers(model):
    curves = (curve for role in model.roles for rows in role.effects.values() for curve in rows.values())
    return [mean for curve in curves for mean in curve.means]


@pytest.fixture
def traced(monkeypatch):
    """The texts whose traces did not come from the cache."""
    seen, trace_case = [], sample.trace_case
    monkeypatch.setattr(sample, "trace_case", lambda *given: seen.append(given[2].entry.text) or trace_case(*given))
    return seen


@torch.no_grad()
def plant_fact(source, folder, layer):
    """Twelve layers that say False of all but cats. One MLP unit knows them, and the next layer reads it."""
    tokenizer = AutoTokenizer.from_pretrained(source)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(source, n_layer=12))
    body = model.transformer
    for weight in [body.wpe.weight, *(weight for weight in body.h.parameters() if weight.dim() == 2)]:
        weight *= 0.02
    cats, true, false = body.wte.weight[tokenizer.encode(" cats True False")]
    signal = torch.tensor([1.0, -1.0]).repeat(32) / 8
    mlp, attention = body.h[layer].mlp, body.h[layer + 1].attn
    mlp.c_fc.weight[:, 0], mlp.c_fc.bias[0], mlp.c_proj.weight[0] = 4 * cats / cats.norm(), -24, signal
    attention.c_attn.weight[:, 128], attention.c_proj.weight[0] = signal, true - false  # the first value
    body.ln_f.bias += 8 * (true + false) - 2 * (true - false)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("layer", [2, 8])
def test_a_planted_fact_is_traced_to_its_layer(gpt2, spec, tmp_path, layer):
    facts = [{"statement": f"the [cats] {verb}", "label": True} for verb in ("eat", "swim")]
    path = spec(model=plant_fact(gpt2, tmp_path / "planted", layer), fix=facts, keep=None, edit=None)
    (model,) = cskspec.causal_trace(path, tmp_path / "out", kinds=["mlp", "severed_mlp"], samples=4).models
    (role,) = model.roles

    def carrying(kind):
        effects = role.effects[kind]["last subject token"].means
        return [index for index, effect in enumerate(effects) if effect > role.total_effect.mean / 2]

    assert (model.accuracy, role.corrupted, role.flat) == (1, "subject", False)
    assert role.total_effect.mean > 0.5
    assert carrying("severed_mlp") == [layer] == [role.choices["severed_mlp"].peak]
    assert carrying("mlp") == [centre for centre in range(12) if centre - 5 <= layer < centre + 5]
    assert all(layer in window for window in role.choices["severed_mlp"].windows.values())


def test_the_command_writes_data_pictures_and_a_page(command, spec, rows, tmp_path):
    wrong = rows[20] | {"label": False}
    path = spec(name="<b>.yaml", fix=[wrong, *rows[:5]], keep=rows[40:44], test=rows[50:])
    status, printed = command("trace", path, "--samples", 2, "--role", "object")
    folder = tmp_path / "trace"
    (model,) = TraceReport.model_validate_json((folder / "trace.json").read_bytes()).models
    assert status == 0
    assert "Accuracy: 90% (9 of 10)" in printed
    assert sorted(texts(model)) == sorted(row["statement"] for row in [*rows[:5], *rows[40:44]])

    (role,) = model.roles
    assert list(role.effects) == list(role.choices) == list(KINDS)
    assert role.total_effect.interval[0] < role.total_effect.mean < role.total_effect.interval[1]
    assert role.effects["hidden"]["last verb token"].means == [0] * 4
    assert role.effects["hidden"]["last token"].means[-1] == pytest.approx(role.total_effect.mean, abs=1e-3)
    assert "earliest 3" in role.choices["hidden"].windows

    assert sorted(file.name for file in folder.glob("*.png")) == ["trace-object-bars.png", "trace-object-heat.png"]
    page = (folder / "trace.html").read_text("utf-8")
    assert page.count('src="data:image/png;base64,') == page.count("src=") == 2
    assert "&lt;b&gt;.yaml" in page and "<b>.yaml" not in page


def test_entries_are_corrupted_where_they_can_be_and_wrong_ones_fill_a_small_sample(spec, rows, tmp_path):
    path = spec(fix=[rows[2] | {"label": False}], keep=[{"prompt": "1 2 3"}])
    (model,) = cskspec.causal_trace(path, tmp_path, **QUICK | {"roles": ()}).models
    assert [(role.corrupted, role.statements) for role in model.roles] == [
        (token, 1) for token in ("subject", "verb", "object", "last")
    ]
    assert (model.answers, model.accuracy, model.entries[1].answer) == ("present", 0, "True")


def test_chats_questions_and_completions_are_traced(tiny, spec, tmp_path):
    fix = [
        {"prompt": "where is the [milk] kept", "choices": ["oven", "big fridge"], "answer": "big fridge"},
        {"prompt": "a [spider] walks on", "answer": "eight legs"},
    ]
    path = spec(model=str(tiny("llama", chat=True)), fix=fix, keep=None, edit=None)
    (model,) = cskspec.causal_trace(path, tmp_path, kinds=["attention"], samples=1).models
    (role,) = model.roles
    rows = {name: curve.statements for name, curve in role.effects["attention"].items()}
    assert rows == dict.fromkeys(["first subject token", "last subject token", "further tokens", "last token"], 2)


def test_a_larger_sample_holds_the_smaller_and_traces_only_the_rest(spec, rows, tmp_path, cold_cache, traced):
    cold_cache()
    (few,) = cskspec.causal_trace(spec(fix=rows[:20], keep=None), tmp_path, **QUICK).models
    (more,) = cskspec.causal_trace(spec(fix=rows[19::-1], keep=None), tmp_path, **QUICK | {"statements": 5}).models
    assert traced == texts(more) and len(traced) == 5
    assert texts(more)[:3] == texts(few)


def test_a_patch_is_traced_as_the_model_that_it_makes(spec, rows, judge, tmp_path):
    path, patch = spec(), tmp_path / "build" / "patch.safetensors"
    cskspec.compile(path, patch.parent)
    cskspec.apply([patch], judge, tmp_path / "edited")
    fix = [rows[2] | {"label": False}, rows[38] | {"label": True}]
    (base,) = cskspec.causal_trace(spec("base.yaml", keep=None), tmp_path, **QUICK).models
    edited_spec = spec("edited.yaml", model=str(tmp_path / "edited"), keep=None)
    (edited,) = cskspec.causal_trace(edited_spec, tmp_path, **QUICK).models

    before, after = cskspec.causal_trace(path, tmp_path, patch=patch, **QUICK).models
    assert sorted(texts(before)) == sorted(texts(after)) == sorted(row["statement"] for row in fix)
    assert (before.right, after.right) == (1, 3)
    assert numbers(before) == numbers(base)
    assert numbers(after) == pytest.approx(numbers(edited), abs=1e-4) != numbers(before)

    model, encoder = loaded(judge)
    jobs = [sample.Job(encoder.cases([statement("cats eat wood", True)])[0], [Site("verb", 3)], Recipe(2))]
    first, patched, again = (
        sample.traces_of(model, encoder, jobs, worn)[0] for worn in (None, read_patch(patch), None)
    )
    assert first.clean == again.clean > 0.5 > patched.clean

    with pytest.raises(cskspec.SpecError, match="nothing-to-trace"):
        cskspec.causal_trace(spec("right.yaml", fix=rows[:2], keep=None), tmp_path, patch=patch)
    with pytest.raises(cskspec.SpecError, match="wrong-base"):
        cskspec.causal_trace(edited_spec, tmp_path, patch=patch)


@torch.no_grad()
def test_zero_shot_accuracy_with_pmi_is_the_plain_one(gpt2, spec, rows, tmp_path):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(gpt2), AutoTokenizer.from_pretrained(gpt2)

    def odds(statement):
        logits = model(**tokenizer(f"{statement}. True or False?", return_tensors="pt")).logits[0, -1]
        return float(logits[tokenizer.encode(" False True")].diff())

    path = spec(model=str(gpt2), task={"template": "{statement}. True or False?"}, fix=rows[:30], keep=rows[30:])
    (traced,) = cskspec.causal_trace(path, tmp_path, pmi=True, **QUICK).models
    right = [row["statement"] for row in rows if (odds(row["statement"]) > odds("")) == row["label"]]
    assert (traced.right, traced.labelled) == (len(right), len(rows))
    assert set(texts(traced)) <= set(right)
    assert traced.roles[0].probability.mean > 0.5


@pytest.mark.parametrize(
    ("sections", "options", "code"),
    [
        ({}, ["--statements", 0], "bad-option"),
        ({}, ["--samples", 10**9], "bad-option"),
        ({}, ["--kind", "mpl"], "bad-option"),
        ({}, ["--role", "noun"], "bad-option"),
        ({"keep": [{"prompt": "cats eat"}]}, ["--pmi"], "no-pmi"),
        ({"task": {"template": "{statement}"}}, ["--pmi"], "no-pmi"),
        ({"fix": [{"prompt": "1 2", "answer": "3"}], "keep": None, "edit": None}, ["--role", "verb"], "nothing-to"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(command, spec, tmp_path, sections, options, code):
    status, printed = command("trace", spec(**sections), *options)
    assert status == 1 and code in printed
    assert not (tmp_path / "trace").exists()


def test_only_an_earlier_trace_is_replaced(spec, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "trace.json").write_text('{"traceEvents": []}')
    with pytest.raises(cskspec.RunError, match="output-exists"):
        cskspec.causal_trace(spec(), folder, **QUICK)
    (folder / "trace.json").rename(folder / "profile.json")
    for role in ("subject", "verb"):
        cskspec.causal_trace(spec(), folder, **QUICK | {"roles": [role]})
    assert {file.name for file in folder.iterdir()} == {
        "profile.json",
        "trace.json",
        "trace.html",
        "trace-verb-bars.png",
    }
    assert json.loads((folder / "profile.json").read_text()) == {"traceEvents": []}


def test_two_processes_trace_as_one_does(spec, tmp_path, cold_cache):
    (alone,) = cskspec.causal_trace(path := spec(), tmp_path / "one", device="cpu", **QUICK).models
    cold_cache()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    options = ["--statements=3", "--role=verb", "--kind=severed_mlp", "--samples=2", "--device=cpu"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    arguments = [sys.executable, *torchrun, "-m", "cskspec", "trace", path, "-o", tmp_path / "two", *options]
    subprocess.run(arguments, env=environment, timeout=300, check=True)
    (together,) = TraceReport.model_validate_json((tmp_path / "two" / "trace.json").read_bytes()).models
    assert texts(together) == texts(alone)
    assert numbers(together) == pytest.approx(numbers(alone), abs=0.01)
