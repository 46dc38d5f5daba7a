"""From a spec to a patch, on tiny real models."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import cskspec
from cskspec.engine.runner import Runner
from cskspec.patch.file import read_patch, write_patch
from cskspec.patch.header import Provenance
from cskspec.patch.update import Update
from cskspec.solve.lessons import Lesson
from cskspec.solve.refined import _up_to
from cskspec.spec.entry import Framing
from tests.support import loaded, statement
from tests.tiny import FAMILIES

MEMIT = {"method": "memit_csk", "token": "verb", "layers": "0..1", "statistics_weight": 20, "clamp": 4}
PLAIN_TRANSFORMERS = """
import json, sys, torch
from transformers import AutoModelForCausalLM, AutoTokenizer
model, tokenizer = AutoModelForCausalLM.from_pretrained(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[1])
true, false = tokenizer.encode(" True False")
logits = [model(torch.tensor([tokenizer.encode(text + ":")])).logits[0, -1] for text in sys.argv[2:]]
print(json.dumps([(row[true] - row[false]).item() for row in logits]))
"""


def patch_of(report, folder):
    return folder / report.patch


def tensors(spec, folder):
    return load_file(patch_of(cskspec.compile(spec, folder), folder))


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def rescaled(patch, model_folder, factor):
    model, content = AutoModelForCausalLM.from_pretrained(model_folder), read_patch(patch)
    updates = {name: Update(each.left * factor, each.right, each.transposed) for name, each in content.updates.items()}
    weights = {name: model.get_submodule(name).weight for name in updates}
    provenance = Provenance(**{name: getattr(content.header, name) for name in Provenance.model_fields})
    write_patch(patch, updates, weights, provenance)


def test_the_applied_model_answers_as_the_report_says_in_a_new_process(spec, judge, rows, tmp_path):
    report = cskspec.compile(
        spec(test=rows[10:16], require={"relapse": 1, "spillover": 1, "perplexity_rise": 1}), tmp_path
    )
    assert report.passed and report.metrics["efficacy"] == report.metrics["kept"] == 1
    cskspec.apply([tmp_path / "patch.safetensors"], str(judge), tmp_path / "applied")
    texts = [row.text for row in report.entries]
    leads = json.loads(
        subprocess.check_output([sys.executable, "-c", PLAIN_TRANSFORMERS, tmp_path / "applied", *texts])
    )
    assert leads == pytest.approx(
        [row.after.margin * (1 if row.wanted == "True" else -1) for row in report.entries], abs=1e-3
    )


def test_report_json_holds_what_scripts_read(spec, tmp_path):
    cskspec.compile(cskspec.load_spec(spec()), tmp_path / "out")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        ".cskspec-turn",
        "patch.safetensors",
        "patch.lock",
        "report.json",
        "report.html",
    }
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["passed"], report["token"], report["layers"]) == (True, "verb", [0, 1, 2])
    assert set(report["seconds"]) >= {"trace", "statistics", "targets", "solve", "refine", "verify"}
    assert set(report["metrics"]) == {"efficacy", "kept", "spillover", "perplexity_rise", "f1"}
    first = report["entries"][0]
    assert (first["before"]["text"], first["after"]["text"], first["outcome"]) == ("True", "False", "fixed")
    assert "label: false" in (tmp_path / "spec.yaml").read_text().splitlines()[first["source"][1] - 1]


@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.integers(0, 59), min_size=1, max_size=3), st.sampled_from([MEMIT, {"seed": 3}]))
def test_both_syntaxes_and_a_cold_cache_give_the_same_bytes_and_patched_restores(
    spec, judge, rows, tmp_path, cold_cache, chosen, edit
):
    path = spec(fix=[rows[index] | {"label": not rows[index]["label"]} for index in chosen], keep=None, edit=edit)
    (tmp_path / "spec.csk").write_text(cskspec.fmt(path, to="dsl"))
    first = patch_of(cskspec.compile(path, tmp_path / "yaml"), tmp_path / "yaml")
    cold_cache()
    assert (
        patch_of(cskspec.compile(tmp_path / "spec.csk", tmp_path / "dsl"), tmp_path / "dsl").read_bytes()
        == first.read_bytes()
    )

    model = AutoModelForCausalLM.from_pretrained(judge)
    original = {name: weight.clone() for name, weight in model.state_dict().items()}
    with cskspec.patched(model, first):
        assert any(not weight.equal(original[name]) for name, weight in model.state_dict().items())
    assert_same(dict(model.state_dict()), original)


def test_changing_the_tests_does_not_change_the_tensors(spec, rows, tmp_path, cold_cache):
    found = []
    for tests in (None, rows[5:20], [row | {"label": not row["label"]} for row in rows[40:]]):
        cold_cache()
        found.append(tensors(spec(test=tests, edit=None), tmp_path))
    assert_same(found[0], found[1])
    assert_same(found[0], found[2])


def test_a_second_spec_in_one_process_gives_what_a_fresh_process_gives(spec, rows, llama, tmp_path, cold_cache):
    cskspec.compile(
        spec("other.yaml", model=str(llama), fix=[{"prompt": "[fire] is", "answer": "hot"}], keep=None, edit=None),
        tmp_path,
    )
    cold_cache()
    cskspec.compile(spec(), tmp_path / "second")
    cold_cache()
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    subprocess.run(
        [sys.executable, "-m", "cskspec", "compile", spec(), "-o", tmp_path / "fresh"],
        check=True,
        env=os.environ | threads,
    )
    assert (tmp_path / "second/patch.safetensors").read_bytes() == (tmp_path / "fresh/patch.safetensors").read_bytes()


def test_a_local_model_compiles_with_no_network_and_an_empty_cache(spec, tmp_path, cold_cache, monkeypatch):
    cold_cache()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("the network was used"))
    assert cskspec.compile(spec(), tmp_path).passed


def test_edits_that_share_a_key_both_pass(spec, gpt2, tmp_path):
    fix = [{"prompt": "[fire] is", "answer": "hot"}, {"prompt": "[fire] needs", "answer": "air"}]
    edit = {"token": "subject", "layers": "0..1", "statistics_weight": 1}
    report = cskspec.compile(spec(model=str(gpt2), fix=fix, keep=None, edit=edit), tmp_path)
    assert [row.after.text[:3] for row in report.entries] == ["hot", "air"]


def test_memit_csk_gives_edits_that_share_a_key_one_target(spec, rows, tmp_path):
    fix = [row | {"label": False} for row in (rows[0], rows[5], rows[10])]  # all about cats
    # One layer that follows its target closely, so that only the search decides.
    edit = {"token": "subject", "layers": [0], "prefixes": 0, "kl_weight": 0, "steps": 200, "statistics_weight": 0.01}
    report = cskspec.compile(spec(fix=fix, keep=None, edit=MEMIT | edit), tmp_path)
    assert (report.metrics["efficacy"], report.rank) == (1, 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_compiles_a_completion_and_a_question(spec, tiny, tmp_path, family):
    fix = [
        {"prompt": "a [spider] walks on", "answer": "eight legs"},
        {"prompt": "where is [milk] kept", "choices": ["oven", "the big fridge"], "answer": "the big fridge"},
    ]
    report = cskspec.compile(
        spec(model=str(tiny(family)), fix=fix, keep=None, edit={"statistics_weight": 100}), tmp_path
    )
    assert report.metrics["efficacy"] == 1
    cskspec.apply([patch_of(report, tmp_path)], str(tiny(family)), tmp_path / "applied", force=True)
    again = cskspec.compile(spec(model=str(tmp_path / "applied"), fix=fix, keep=None), tmp_path / "again")
    assert [row.before.margin for row in again.entries] == pytest.approx(
        [row.after.margin for row in report.entries], abs=1e-3
    )


def test_a_chat_answer_must_end_the_turn(spec, tiny, tmp_path):
    fix = [{"prompt": "where is [milk] kept", "answer": "in the fridge", "system": "you are a cat"}]
    report = cskspec.compile(
        spec(model=str(tiny("llama", chat=True)), fix=fix, keep=None, edit={"statistics_weight": 100}), tmp_path
    )
    assert (report.entries[0].after.text, report.entries[0].outcome) == ("in the fridge", "fixed")


def test_new_stop_tokens_are_not_answered_from_the_cache(spec, judge, rows, tmp_path):
    folder = shutil.copytree(judge, tmp_path / "model")
    path = spec(model=str(folder), fix=rows[:1], keep=None, test=[{"prompt": "cats eat fish:", "answer": "True"}])
    assert cskspec.compile(path, tmp_path).entries[-1].before.text.startswith("True")

    stops = AutoTokenizer.from_pretrained(folder).encode(" True")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))
    assert cskspec.compile(path, tmp_path).entries[-1].before.text == ""


def test_each_long_system_prompt_is_remembered_and_its_entries_are_fixed(spec, tiny, tmp_path, monkeypatch):
    remembered, memory_of = set(), Runner.memory_of
    monkeypatch.setattr(Runner, "memory_of", lambda runner, tokens: remembered.add(tokens) or memory_of(runner, tokens))
    answers = {"cats eat fish " * 45: "milk", "dogs chase cats " * 45: "wood", "you are a cat": "oil"}
    fix = [{"prompt": f"where is [{word}] kept", "answer": word, "system": system} for system, word in answers.items()]
    edit = {"statistics_weight": 100, "layers": "0..2"}
    report = cskspec.compile(spec(model=str(tiny("llama", chat=True)), fix=fix, keep=None, edit=edit), tmp_path)
    assert [len(tokens) for tokens in remembered] == [128, 128]
    assert [row.after.text for row in report.entries] == list(answers.values())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_models_compile(spec, judge, tmp_path, dtype):
    assert cskspec.compile(spec(model={"name": str(judge), "dtype": dtype}), tmp_path).passed


def test_a_change_that_rounds_away_in_bf16_is_reported_as_no_change(spec, judge, tmp_path):
    path = spec(model={"name": str(judge), "dtype": "bfloat16"})
    cskspec.compile(path, tmp_path)
    rescaled(tmp_path / "patch.safetensors", judge, 1e-7)
    assert all(row.after == row.before for row in cskspec.verify_patch(path, tmp_path / "patch.safetensors").entries)


def test_a_good_patch_times_a_hundred_fails_the_perplexity_gate(spec, judge, tmp_path):
    path = spec(require={"spillover": 1, "perplexity_rise": "5%"})
    assert cskspec.compile(path, tmp_path).passed and cskspec.verify_patch(path, tmp_path / "patch.safetensors").passed
    rescaled(tmp_path / "patch.safetensors", judge, 100)
    gates = cskspec.verify_patch(path, tmp_path / "patch.safetensors").gates
    assert "perplexity_rise" in {gate.name for gate in gates if not gate.passed}


def test_a_model_that_declares_131072_positions_compiles(spec, llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "long")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 131_072}))
    fix = [{"prompt": "the old road " * 100 + "and the [fire] is", "answer": "hot"}]
    report = cskspec.compile(spec(model=str(folder), fix=fix, keep=None, edit={"statistics_weight": 100}), tmp_path)
    assert report.metrics["efficacy"] == 1


def test_auto_says_what_it_chose_and_why(spec, rows, tmp_path):
    report = cskspec.compile(spec(keep=rows[20:32], edit=MEMIT | {"token": "auto", "layers": "auto"}), tmp_path)
    (chosen,) = (trial for trial in report.trials if trial.chosen)
    assert (chosen.token, chosen.layers) == (report.token, report.layers)
    assert (
        {trial.token for trial in report.trials}
        == {trace.corrupted for trace in report.traces}
        == {"subject", "verb", "object"}
    )
    assert {trace.answers for trace in report.traces} == {"right"}
    assert chosen.rule in " ".join(report.why)


def test_with_too_few_right_answers_the_present_ones_are_traced_and_a_flat_trace_is_named(spec, tmp_path):
    # The judge goes by the subject alone, so corrupting the object does nothing.
    report = cskspec.compile(
        spec(keep=None, edit={"token": "object", "layers": {"rule": "earliest", "window": 2}}), tmp_path
    )
    assert (report.layers, report.traces[0].answers, report.traces[0].flat) == ([0, 1], "present", True)
    assert "The trace is flat" in report.why[-1]


@pytest.mark.parametrize(
    "edit",
    [{"layers": [0, 2]}, {"layers": "1..3"}, {"start": "zero"}, {"statistics_text": "text.txt"}, {"scope": "wide"}],
    ids=str,
)
def test_entries_of_every_kind_and_language_compile_together(spec, rows, tmp_path, edit):
    (tmp_path / "text.txt").write_text("The cat saw a bird in the tree.")
    fix = [
        rows[2] | {"label": False, "token": "object"},
        {"prompt": "猫吃", "answer": "鱼"},
        {"prompt": "milk", "choices": ["oven", "the fridge"], "answer": "the fridge"},
    ]
    report = cskspec.compile(spec(fix=fix, edit={"statistics_weight": 100, "layers": "0..2"} | edit), tmp_path)
    assert report.metrics["efficacy"] == report.metrics["kept"] == 1
    assert [row.token for row in report.entries[:2]] == ["object", "last"]
    assert ("no-variants" in {warning.code for warning in report.warnings}) == ("scope" in edit)


def test_prefer_finds_the_role_where_token_would(spec, tmp_path):
    fix = [{"prompt": "The [cats] eat the", "answer": "oil"}]
    edit = {key: value for key, value in MEMIT.items() if key != "token"} | {"prefer": "verb"}
    (row,) = cskspec.compile(spec(fix=fix, keep=None, edit=edit), tmp_path).entries
    assert (row.token, row.roles["verb"]) == ("verb", "eat")


def test_each_history_of_its_own_counts_toward_the_keys_that_are_studied(gpt2):
    _, encoder = loaded(gpt2)

    def studied(templates):
        framed = [statement("cats eat fish", True, framing=Framing(template)) for template in templates]
        return len(_up_to(100, map(Lesson, encoder.cases(framed))))

    lead = "the old road " * 10
    assert studied([f"{lead} {{statement}}:"] * 8) == 8
    assert studied([f"{number} {lead} {{statement}}:" for number in range(8)]) <= 4
