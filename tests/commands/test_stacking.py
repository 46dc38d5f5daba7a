"""Specs that build on earlier patches."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import yaml
from safetensors.torch import load_file

import cskspec
from cskspec.commands.loading import loaded
from cskspec.commands.opening import opened
from cskspec.errors import CskspecError, RunError, SpecError
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache
from cskspec.storage.checkpoint import locate
from tests.commands.conftest import ROWS

A, B = "a/patch.safetensors", "b/patch.safetensors"
OWN_TASK = {"template": "{statement}:", "labels": {"true": " True", "false": " False"}, "chat": False}


def flipped(index, **more):
    return ROWS[index] | {"label": not ROWS[index]["label"]} | more


def write(path, **sections):
    usual = {"edit": {"token": "verb", "layers": "0..2"}, "require": {"spillover": 1, "perplexity_rise": 1}}
    path.write_text(yaml.safe_dump(usual | sections))
    return path


@pytest.fixture(scope="module")
def compiled(judge, tmp_path_factory):
    """Patch `a`, and `b` on top of it."""
    folder, model = tmp_path_factory.mktemp("stack"), str(judge)
    fix = [flipped(2, also=[ROWS[3]["statement"]]), flipped(38, **OWN_TASK)]
    first = write(folder / "a.yaml", model=model, fix=fix, keep=[ROWS[39]["statement"]], test=[ROWS[20]])
    second = write(folder / "b.yaml", model=model, base=A, fix=[flipped(14)])
    reports = [cskspec.compile(spec, folder / spec.stem) for spec in (first, second)]
    assert all(report.passed for report in reports)
    return folder, reports[1]


@pytest.fixture
def here(compiled, tmp_path, monkeypatch):
    shutil.copytree(compiled[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def third(here, judge):
    return lambda **sections: write(
        here / "c.yaml", **{"model": str(judge), "base": [A, B], "fix": [flipped(50)]} | sections
    )


def codes(*arguments):
    return [problem.code for problem in cskspec.check(*arguments).diagnostics]


def test_earlier_statements_are_kept_and_shown_with_their_source(compiled):
    folder, report = compiled
    inherited = [row for row in report.entries if row.inherited]
    assert [(row.text, row.after.text) for row in inherited] == [
        (ROWS[index]["statement"], said) for index, said in [(2, "False"), (3, "False"), (38, "True"), (39, "False")]
    ]
    lock = (folder / "a/patch.lock").read_text().split("\n")
    assert all(row.source.file.endswith("patch.lock") and row.text in lock[row.source.line - 1] for row in inherited)
    assert [(gate.count, gate.total) for gate in report.gates if gate.name == "kept"] == [(4, 4)]
    assert not report.scores  # not even F1, which has only a mistake to go on
    assert ROWS[2]["statement"] not in (folder / "b/patch.lock").read_text()


def test_a_stack_applies_at_once_or_in_steps_and_verifies(here, judge):
    cskspec.apply([A, B], judge, "both")
    cskspec.apply([A], judge, "first")
    cskspec.apply([B], "first", "second")
    assert locate("both").fingerprint == locate("second").fingerprint
    assert cskspec.verify_patch("b.yaml", B).passed and codes("b.yaml", B) == []
    with pytest.raises(SpecError, match="number 2 in a stack"):
        cskspec.apply([B], judge, "alone")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_compile_sees_the_very_weights_that_apply_writes(here, judge, third, dtype):
    cskspec.apply([A, B], judge, "both")
    program, checkpoint = opened(third(model={"name": str(judge), "dtype": dtype}))
    assert checkpoint.identity == locate("both").identity != checkpoint.root.identity == locate(str(judge)).identity
    with loaded(program, checkpoint, "cpu", Stopwatch()) as model:
        for found, folder in ((model, here / "both"), (model.root, judge)):
            for name, weight in load_file(folder / "model.safetensors").items():
                assert torch.equal(found.network.get_parameter(name), weight.to(getattr(torch, dtype)))


def test_a_stack_and_its_root_share_text_and_statistics_whichever_is_compiled_first(here, cold_cache):
    cold_cache()
    shared = []
    for name, patch in (("b", B), ("a", A)):
        cskspec.compile(f"{name}.yaml", "cold")
        assert (here / "cold/patch.safetensors").read_bytes() == (here / patch).read_bytes()
        shared.append({file for kind in ("text", "statistics") for file in (cache.folder() / kind).iterdir()})
    assert shared[0] == shared[1]


def test_a_later_fix_overturns_a_statement_with_its_wordings(third):
    report = cskspec.compile(third(fix=[ROWS[2]], test=[flipped(14)]), "c")
    assert report.passed
    assert [warning.code for warning in report.warnings] == ["statement-overturned", "not-held-out"]
    assert [row.text for row in report.entries if row.inherited] == [ROWS[i]["statement"] for i in (38, 39, 14)]
    fourth = cskspec.check(third(base=[A, B, "c/patch.safetensors"]))
    assert fourth.diagnostics == ()
    assert [entry.label for entry in fourth.program.inherited if entry.text == ROWS[2]["statement"]] == [True]


def test_a_statement_that_the_base_gets_wrong_lapses(here, judge, third):
    weak = {"method": "memit_csk", "token": "verb", "layers": "0", "clamp": 1e-6}
    assert cskspec.compile(third(base=[], edit=weak, require={"efficacy": 0}), "weak").passed
    report = cskspec.compile(third(base="weak/patch.safetensors", fix=[flipped(2)]), "c")
    assert report.passed and [warning.code for warning in report.warnings] == ["statement-lapsed"]


@pytest.mark.parametrize(
    ("base", "code"),
    [([B, A], "wrong-order"), ([A, B, A], "patch-already-applied"), ([A, "absent.safetensors"], "patch-unreadable")],
)
def test_check_refuses_a_list_that_is_no_stack(third, base, code):
    [problem] = cskspec.check(third(base=base)).diagnostics
    assert problem.code == code and problem.location.file.endswith("c.yaml")


def test_leading_patches_may_be_left_out_only_if_the_model_holds_them(here, judge, third):
    with pytest.raises(SpecError, match="wrong-base"):
        opened(third(base=B))
    cskspec.apply([A], judge, "first")
    assert opened(third(model="./first", base=B))[1].fingerprint == opened(third())[1].fingerprint


def test_a_lock_must_be_there_whole_and_the_patchs_own(here):
    lock = here / "a/patch.lock"
    text = lock.read_text()
    lock.write_bytes(text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))  # as git or an editor may leave it
    assert codes("b.yaml") == []
    lock.write_text(text.replace("label: true", "label: false"))
    assert codes("b.yaml") == ["lock-damaged"]
    shutil.copy("b/patch.lock", lock)
    assert codes("b.yaml") == ["wrong-lock"]
    lock.unlink()
    assert codes("b.yaml") == ["lock-missing"]


def test_a_changed_base_makes_a_patch_stale_and_a_new_test_or_gate_does_not(here, third):
    first = yaml.safe_load((here / "a.yaml").read_text())
    cskspec.compile(
        write(here / "a.yaml", **first | {"test": [ROWS[21], ROWS[22]], "require": first["require"] | {"relapse": 1}}),
        "a",
    )
    assert codes("b.yaml", B) == []
    assert cskspec.compile(third(base=[]), "a").passed
    assert (codes("b.yaml", B), codes(third())) == (["patch-stale"], ["wrong-base"])


def test_a_failed_base_is_refused(third):
    weak = {"method": "memit_csk", "token": "verb", "layers": "0", "clamp": 1e-6}
    cskspec.compile(third(base=[], edit=weak), "weak")
    with pytest.raises(CskspecError, match="patch-failed"):
        cskspec.compile(third(base="weak/patch.failed.safetensors"), "c")


def test_a_base_is_never_the_output(here):
    with pytest.raises(RunError, match="output-exists"):
        cskspec.compile("b.yaml", "a")


def test_trace_inspect_and_export_take_a_stack(here, command):
    assert command("trace", "b.yaml", "--patch", B, "--samples", 1, "-o", "trace")[0] == 0
    assert "On top of 1 patch" in command("inspect", B)[1]
    assert command("export", A, B, "-o", "whole") == (0, "Wrote whole\n")
    assert "adapter-needs-base" in command("export", B, "-o", "part")[1]
    assert "wrong-order" in command("export", B, A, "-o", "backwards")[1]


def test_verify_prints_a_stacks_report_as_json(here, command):
    status, printed = command("verify", "b.yaml", "--patch", B, "--format", "json")
    report = json.loads(printed.partition("\n")[0])  # progress follows, from stderr
    assert (status, report["passed"], report["stack"], report["metrics"]["kept"]) == (0, True, [A], 1)


def test_a_tuned_spec_stays_on_its_base(third):
    tuning = cskspec.tune(third(edit={"token": "verb"}), "elsewhere/best.yaml", trials=1)
    assert cskspec.check(tuning.spec).program.stack == cskspec.check("c.yaml").program.stack != ()


def test_checking_a_stack_needs_neither_torch_nor_numpy(here):
    script = (
        f"import sys, cskspec; print(cskspec.check('b.yaml', {B!r}).passed, {{'torch', 'numpy'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True set()\n"


def test_a_patch_compiled_in_bf16_verifies_in_fp32(judge, third):
    assert cskspec.compile(third(model={"name": str(judge), "dtype": "bfloat16"}), "c").passed
    assert cskspec.verify_patch(third(model={"name": str(judge), "dtype": "float32"}), "c/patch.safetensors").passed


def test_a_lock_gives_back_completions_questions_and_chats(tiny, tmp_path):
    turns = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "null"}]
    fix = [{"prompt": "where is [milk] kept [[0]]", "answer": ["oven", "null"], "match": "prefix", "messages": turns}]
    keep = [{"prompt": "a dog walks on", "chat": False}, {"prompt": "what is ice", "choices": ["cold", "hot"]}]
    same = {"model": str(tiny("llama", chat=True)), "task": {"system": "you are a cat"}, "edit": {"layers": "0..2"}}
    keep[0]["system"] = ""
    first = write(
        tmp_path / "a.yaml",
        fix=fix,
        keep=keep,
        require={"efficacy": 0, "kept": 0, "spillover": 1, "perplexity_rise": 1},
        **same,
    )
    said = cskspec.compile(first, tmp_path / "a").entries[-1].before.text
    written = cskspec.check(first).program
    read = cskspec.check(write(tmp_path / "b.yaml", base=A, fix=[{"prompt": "a", "answer": "b"}], **same)).program
    for one, other in zip((*written.fix, *written.keep), read.inherited, strict=True):
        assert (one.kind, one.text, one.framing, one.choices, one.match) == (
            other.kind,
            other.text,
            other.framing,
            other.choices,
            other.match,
        )
    assert [entry.answers for entry in read.inherited] == [("oven", "null"), (), (said,)]
    assert read.inherited[0].roles["subject"] == written.fix[0].roles["subject"]
