"""Inputs that are known to break model editors, each taken all the way from a spec's text."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

import cskspec
from cskspec.engine import runner
from cskspec.engine.forest import Forest
from cskspec.patch.file import read_patch
from cskspec.solve.refinement import Refinement
from cskspec.spec import resolve
from tests.support import loaded
from tests.tiny import END_OF_TURN

TOKENIZERS = ["gpt2", "llama"]  # byte-level, and SentencePiece
MEMIT = {"method": "memit_csk", "layers": "0..1", "statistics_weight": 1, "clamp": 8, "steps": 60, "prefixes": 1}


@pytest.fixture
def case_of(spec):
    def encode(folder, entry):
        _, encoder = loaded(folder)
        [case] = encoder.cases(resolve(cskspec.load_spec(spec(fix=[entry], keep=None, edit=None))).fix)
        return case

    return encode


@pytest.fixture
def compiled(spec, tmp_path):
    return lambda model, fix, **edit: cskspec.compile(spec(model=str(model), fix=fix, keep=None, edit=edit), tmp_path)


@pytest.fixture
def forests(monkeypatch):
    """Every batch of tokens that is put together for the model."""
    made, make = [], Forest.__init__
    monkeypatch.setattr(Forest, "__init__", lambda forest: made.append(forest) or make(forest))
    return made


def texts_in(forest, tokenizer):
    for node in set(range(len(forest))) - set(forest.parents):
        tokens = []
        while node >= 0:
            tokens.insert(0, forest.tokens[node])
            node = forest.parents[node]
        yield tokenizer.decode(tokens)


def with_setting(folder, copy, file, **settings):
    shutil.copytree(folder, copy)
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | settings))
    return copy


@pytest.mark.parametrize("family", TOKENIZERS)
@pytest.mark.parametrize("prompt", ["It lies in", "It lies in "])
@pytest.mark.parametrize("answer", ["South America", " South America"])
def test_a_space_on_either_side_gives_the_tokens_of_the_joined_sentence(tiny, case_of, family, prompt, answer):
    case = case_of(tiny(family), {"prompt": prompt, "answer": answer})
    tokenizer = loaded(tiny(family))[0].tokenizer
    assert list(case.prompt) == tokenizer.encode("It lies in")
    assert [*case.prompt, *case.answer[:-1]] == tokenizer.encode("It lies in South America")


@pytest.mark.parametrize("family", TOKENIZERS)
@pytest.mark.parametrize("add_eos", [False, True])
def test_marks_that_a_tokenizer_adds_move_no_role_and_stay_out_of_the_answer(tiny, case_of, family, add_eos):
    folder = tiny(family, add_eos=add_eos)
    case = case_of(folder, {"prompt": "The caterpillar saw a cat in", "subject": "cat", "answer": "South America"})
    tokenizer = loaded(folder)[0].tokenizer
    start = "<s> " if family == "llama" else ""
    assert tokenizer.decode(case.prompt[: case.spans["subject"].stop]) == f"{start}The caterpillar saw a cat"
    assert tokenizer.decode([*case.prompt, *case.answer[:-1]]) == f"{start}The caterpillar saw a cat in South America"


@pytest.mark.parametrize("edit", [MEMIT, {"statistics_weight": 100, "layers": "0..2"}], ids=["memit_csk", "refined"])
def test_braces_and_brackets_reach_the_model_as_written(gpt2, compiled, forests, edit):
    written = ["The [set] {a, b} is", "[Python] writes {} for", "The [list] a[[0]] is"]
    meant = ["The set {a, b} is", "Python writes {} for", "The list a[0] is"]
    report = compiled(gpt2, [{"prompt": prompt, "answer": "hot"} for prompt in written], **edit)
    assert [row.text for row in report.entries] == meant
    tokenizer = loaded(gpt2)[0].tokenizer
    seen = {text for forest in forests for text in texts_in(forest, tokenizer)}
    assert all(any(text.startswith(prompt) for text in seen) for prompt in meant)


@pytest.mark.parametrize("edit", [MEMIT, {"statistics_weight": 100}], ids=["memit_csk", "refined"])
def test_every_pass_puts_a_chat_to_the_model_in_one_frame(tiny, compiled, forests, edit):
    # Nothing may evaluate it, and no other test has left its trace in the cache.
    folder, system = tiny("llama", chat=True), "you are {{ 7 * 7 }} {0} " + edit.get("method", "refined")
    fix = [{"prompt": "where is [milk] kept", "answer": "fridge", "chat": True, "system": system}]
    report = compiled(folder, fix, **edit | {"token": "subject", "layers": {"rule": "max_effect", "window": 2}})
    assert report.traces
    tokenizer = loaded(folder)[0].tokenizer
    asked = {text for forest in forests for text in texts_in(forest, tokenizer) if "where is milk kept" in text}
    head = f"<s><|system|>\nToday is 01 Jan 2025.{END_OF_TURN}\n<|system|>\n{system}{END_OF_TURN}\n<|user|>\n"
    assert asked and all(text.startswith(head) and f"kept{END_OF_TURN}\n<|assistant|>\n" in text for text in asked)


def test_a_chat_with_no_template_is_one_error_before_the_model_runs(gpt2, compiled, forests, cold_cache):
    cold_cache()
    with pytest.raises(cskspec.SpecError) as raised:
        compiled(gpt2, [{"prompt": prompt, "answer": "hot", "chat": True} for prompt in ("fire is", "the sun is")])
    assert ([problem.code for problem in raised.value.diagnostics], forests) == (["no-chat-template"], [])


@pytest.mark.usefixtures("fp32")
@pytest.mark.parametrize(
    "edit", [MEMIT | {"steps": 10, "prefixes": 0}, {"layers": "0..2"}], ids=["memit_csk", "refined"]
)
def test_the_padding_side_and_the_batch_size_change_nothing(
    judge, rows, compiled, tmp_path, monkeypatch, cold_cache, edit
):
    # Refinement magnifies rounding ten thousand times, so `refined` is compared where that would start.
    monkeypatch.setattr(Refinement, "run", lambda refinement, start, _: refinement._plain(start))
    long = {"statement": "the old road " * 20 + "[cows] [drink] [milk]", "label": False}

    def change(model):
        cold_cache()
        report = compiled(model, [rows[2] | {"label": False}, long], token="verb", **edit)
        return torch.cat([update.dense() for update in read_patch(tmp_path / report.patch).updates.values()])

    usual = change(judge)
    monkeypatch.setattr(runner, "batch_tokens", lambda _: 300)
    left = with_setting(judge, tmp_path / "left", "tokenizer_config.json", padding_side="left")
    assert (change(left) - usual).norm() < 1e-3 * usual.norm()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_checkpoint_that_is_stored_in_half_precision_compiles(tiny, compiled, tmp_path, dtype):
    folder = tiny("llama", dtype=getattr(torch, dtype))
    report = compiled(folder, [{"prompt": "[fire] is", "answer": "hot"}], layers="0..2", statistics_weight=100)
    assert report.metrics["efficacy"] == 1
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / report.patch).values())


def test_batches_do_not_grow_with_the_positions_that_a_model_declares(llama, compiled, forests, tmp_path, cold_cache):
    def batches(positions):
        cold_cache()
        forests.clear()
        folder = with_setting(llama, tmp_path / str(positions), "config.json", max_position_embeddings=positions)
        compiled(folder, [{"prompt": "[fire] is", "answer": "hot"}], **MEMIT | {"steps": 2})
        return [len(forest) for forest in forests]

    assert batches(131_072) == batches(4096) != []
