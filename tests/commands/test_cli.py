import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import cskspec
from cskspec.patch.file import read_patch
from cskspec.solve import statistics
from cskspec.trace import sample

ROOT = Path(__file__).parents[2]
WATCHED = (
    "import atexit, sys; from cskspec.cli import main; atexit.register(lambda: print('torch' in sys.modules)); main()"
)


def imports_torch(*arguments):
    return subprocess.check_output([sys.executable, "-c", WATCHED, *arguments], text=True).split()[-1] == "True"


def test_the_whole_road(command, spec, judge, tmp_path):
    spec()
    assert command("check", "spec.yaml") == (0, "spec.yaml: 2 to fix, 2 to keep, 0 to test\n")
    status, printed = command("compile", "spec.yaml", "-o", "out")
    assert status == 0 and "Passed. Fixed 2 of 2 mistakes." in printed
    assert command("fmt", "--check", "spec.yaml")[0] == 1
    assert command("fmt", "spec.yaml")[0] == command("fmt", "--check", "spec.yaml")[0] == 0
    assert command("check", "spec.yaml", "--patch", "out/patch.safetensors")[0] == 0
    assert command("verify", "spec.yaml", "--patch", "out/patch.safetensors")[0] == 0
    status, printed = command("inspect", "out/patch.safetensors")
    assert status == 0 and "transformer.h.2.mlp.c_proj" in printed and re.search(r"efficacy +100% +2 of 2", printed)
    assert command("apply", "out/patch.safetensors", "--model", os.path.relpath(judge), "-o", "fixed")[0] == 0
    assert command("export", "out/patch.safetensors", "-o", "adapter")[0] == 0
    assert (tmp_path / "fixed/model.safetensors").exists() and (tmp_path / "adapter/adapter_config.json").exists()


def test_a_failed_gate_exits_with_one_and_leaves_the_good_patch(command, spec, judge, tmp_path):
    command("compile", spec(), "-o", "out")
    good = (tmp_path / "out/patch.safetensors").read_bytes()
    assert command("compile", spec(edit={"method": "memit_csk", "clamp": 1e-4}), "-o", "out")[0] == 1
    assert (tmp_path / "out/patch.safetensors").read_bytes() == good
    status, printed = command("apply", "out/patch.failed.safetensors", "--model", judge, "-o", "fixed")
    assert status == 1 and "patch-failed" in printed


def test_check_finds_a_stale_patch_and_a_gate_that_it_now_misses(command, spec, rows):
    command("compile", spec(), "-o", "out")
    for sections, code in [({"keep": rows[:1]}, "patch-stale"), ({"require": {"spillover": 0}}, "gate-failed")]:
        status, printed = command("check", spec(**sections), "--patch", "out/patch.safetensors")
        assert status == 1 and code in printed


@pytest.mark.parametrize(
    ("sections", "options", "status", "code"),
    [
        ({"model": "./nowhere"}, [], 2, "model-not-found"),
        ({"edit": {"layers": "3..9"}}, [], 1, "no-such-layer"),
        ({"edit": {"layers": "2..3", "token": "verb", "method": "memit_csk"}}, [], 1, "layer-too-late"),
        ({"task": {"chat": True}}, [], 1, "no-chat-template"),
        ({"task": {"labels": {True: " 猫", False: " 犬"}}}, [], 1, "wrong-template"),
        ({"require": {"efficasy": 1}}, [], 1, "efficacy"),
        ({}, ["--device", "tpu"], 2, "no-device"),
        ({}, ["-o", "spec.yaml/out"], 2, "cannot-write"),
    ],
)
def test_bad_input_gets_a_code_and_a_hint_and_writes_nothing(command, spec, tmp_path, sections, options, status, code):
    got, printed = command("compile", spec(**sections), *options)
    assert got == status and code in printed and "hint:" in printed
    assert [file.name for file in tmp_path.iterdir()] == ["spec.yaml"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_says_what_there_is(command, spec):
    status, printed = command("compile", spec(), "--device", "cuda")
    assert status == 2 and "--device" in printed and "cpu" in printed


def test_an_unknown_family_lists_the_known_ones(command, spec, judge, tmp_path):
    folder = shutil.copytree(judge, tmp_path / "gpt2")
    (folder / "config.json").write_text(json.dumps({"model_type": "mamba"}))
    status, printed = command("compile", spec(model="./gpt2"))
    assert status == 2 and "unknown-family" in printed and "llama" in printed


@pytest.mark.parametrize("name", ["spec.yaml", "spec.csk"])
def test_init_writes_a_spec_that_checks_and_never_overwrites(command, tmp_path, name):
    assert command("init", name)[0] == command("check", name)[0] == 0
    (tmp_path / name).write_text("mine")
    assert command("init", name)[0] == 2 and (tmp_path / name).read_text() == "mine"


def test_finetune_saves_its_task_so_that_specs_need_none(command, spec, gpt2, rows, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    options = ["--template", "is it so {statement}", "--labels", "yes", "no", "--epochs", 12, "--learning-rate", 3e-3]
    assert command("finetune", gpt2, "rows.json", "-o", "base", *options)[0] == 0
    report = cskspec.compile(spec(model="./base"), tmp_path)
    assert [(row.before.text, row.after.text) for row in report.entries[:2]] == [("yes", "no"), ("no", "yes")]
    assert command("finetune", gpt2, "rows.json", "-o", "base")[0] == 2


def test_check_and_an_unchanged_compile_import_no_torch(spec, tmp_path):
    assert not imports_torch("check", ROOT / "specs/quickstart.yaml")
    cskspec.compile(spec(), tmp_path / "first")
    assert not imports_torch("compile", spec(), "-o", tmp_path / "again")
    assert (tmp_path / "again/patch.safetensors").read_bytes() == (tmp_path / "first/patch.safetensors").read_bytes()


def test_adding_an_entry_reuses_the_statistics_and_the_other_entries_traces(spec, rows, tmp_path, monkeypatch):
    edit = {"token": "verb", "layers": {"rule": "earliest", "window": 2}}
    cskspec.compile(spec(keep=rows[10:20], edit=edit), tmp_path)
    traced, trace_case = [], sample.trace_case
    monkeypatch.setattr(statistics, "second_moments", lambda *_: pytest.fail("the statistics were computed again"))
    monkeypatch.setattr(sample, "trace_case", lambda *given: traced.append(given[2].entry.text) or trace_case(*given))
    cskspec.compile(spec(keep=[*rows[10:20], {"statement": "cats drink cold water"}], edit=edit), tmp_path)
    assert traced == ["cats drink cold water"]


# Refinement magnifies rounding ten thousand times, so only in fp64 is that small enough to tell from a mistake.
IN_FP64_COUNTING_JOBS = """
import atexit, copy, torch
from dataclasses import replace
from unittest.mock import patch
from cskspec.cli import main
from cskspec.commands import passes
from cskspec.engine import team
from cskspec.prompts.corpus import Corpus

@patch("torch.float32", torch.float64)
@patch("torch.Tensor.float", torch.Tensor.double)
@patch("torch.backends.mkldnn.is_available", bool)
def solve_in_fp64(problem, token, layers, solve=passes.solve):
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    model = replace(problem.model, network=copy.deepcopy(problem.model.network).double())
    unshared = {"corpus": Corpus(model, problem.encoder), "_statistics": {}, "_metrics": {}, "_targets": {}}
    updates = solve(replace(problem, model=model, **unshared), token, layers)
    torch.set_default_dtype(usual)
    return updates

passes.solve = solve_in_fp64
torch.cpu.get_capabilities = dict
share, mine, dealt = team.share, [], []
team.share = lambda jobs: mine.extend(share(jobs)) or dealt.extend(jobs) or share(jobs)
atexit.register(lambda: print(f"took {len(mine)} of {len(dealt)} jobs"))
main()
"""


@pytest.mark.parametrize(
    "edit", [{"method": "memit_csk", "statistics_weight": 200, "token": "verb"}, {"token": "verb"}]
)
def test_two_processes_give_the_result_of_one(spec, rows, tmp_path, cold_cache, edit):
    path = spec(fix=[row | {"label": not row["label"]} for row in rows[2::12]], keep=rows[4:12], edit=edit)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = tmp_path / "fp64.py"
    script.write_text(IN_FP64_COUNTING_JOBS)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    changes = []
    for name, launcher in {"one": [], "two": torchrun}.items():
        cold_cache()
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        arguments = [script, "compile", path, "-o", tmp_path / name, "--device", "cpu"]
        command = [sys.executable, *launcher, *arguments]
        printed = subprocess.run(command, env=environment, timeout=300, check=False, stdout=subprocess.PIPE).stdout
        shares = [int(mine) / int(dealt) for mine, dealt in re.findall(rb"took (\d+) of (\d+) jobs", printed)]
        assert [share > 0 for share in shares] == [True] * (2 if launcher else 1)
        assert sum(shares) == pytest.approx(1)
        (patch,) = (tmp_path / name).glob("*.safetensors")
        changes.append(torch.cat([update.dense() for update in read_patch(patch).updates.values()]))
    assert (changes[0] - changes[1]).norm() < 1e-5 * changes[0].norm()


@pytest.mark.parametrize(
    "path", [*ROOT.glob("specs/*"), *ROOT.glob("examples/*/spec.yaml")], ids=lambda path: path.name
)
def test_the_shipped_specs_check_and_are_tidy(command, path):
    assert command("check", path)[0] == command("fmt", "--check", path)[0] == 0
