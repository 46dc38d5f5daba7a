"""A full disk, Ctrl-C, a kill or another run: each writer ends whole, or leaves things as they were."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM

import cskspec
from cskspec.commands import passes
from cskspec.commands import tune as tuning
from cskspec.errors import RunError
from cskspec.patch import matrices
from cskspec.solve.mend import file as editors
from cskspec.storage.files import TURN_FILE

PATCH = "built/patch.safetensors"
QUICK = {"method": "memit_csk", "token": "verb", "layers": "0..1", "steps": 2, "prefixes": 1}
WRITERS = {
    "init": ["out/new.yaml"],
    "fmt": ["spec.yaml"],
    "compile": ["spec.yaml", "-o", "built"],
    "apply": [PATCH, "--model", "model", "-o", "out/model"],
    "export": [PATCH, "-o", "out/adapter"],
    "compare": ["built", "-o", "out"],
    "finetune": ["model", "rows.json", "--epochs", 1, "-o", "out/model"],
    "mend": ["model", "rows.json", "--steps", 1, "--edits", 1, "--rank", 1, "-o", "out/editor.safetensors"],
    "trace": ["spec.yaml", "--role", "verb", "--kind", "severed_mlp", "--samples", 1, "--statements", 1, "-o", "out"],
    "tune": ["quick.yaml", "--trials", 1, "-o", "spec.yaml"],
}


@pytest.fixture
def project(spec, judge, rows, tmp_path, monkeypatch):
    """The working folder, with a model, specs, data and a compiled patch."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(judge, "model")
    Path("rows.json").write_text(json.dumps(rows[::8]))
    spec("quick.yaml", edit=QUICK)
    cskspec.compile(spec(), "built")
    return tmp_path


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != TURN_FILE}


@contextmanager
def full_disk(room=64):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def terminal():
    """Ctrl-C works as in a terminal. A job that a script starts in the background ignores it."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.usefixtures("terminal")
@pytest.mark.parametrize("writer", WRITERS)
def test_ctrl_c_and_a_full_disk_leave_every_file_as_it_was(command, project, monkeypatch, writer):
    def interrupted(rename):
        def at_the_output(source, target):
            if Path(target).absolute().is_relative_to(project):
                signal.raise_signal(signal.SIGINT)
            return rename(source, target)

        return at_the_output

    before = files_in(project)
    with monkeypatch.context() as stopping:
        for name in ("replace", "rename"):
            stopping.setattr(os, name, interrupted(getattr(os, name)))
        assert command(writer, *WRITERS[writer])[0] == 130
    assert files_in(project) == before
    with full_disk():
        status, printed = command(writer, *WRITERS[writer])
    assert (status, "cannot-write" in printed) == (2, True)
    assert files_in(project) == before


KILLED_WHILE_WRITING = """
import signal, sys
from cskspec.cli import main
from cskspec.patch import matrices

number = int(sys.argv.pop())
matrices.added = lambda *_: signal.raise_signal(number)
main()
"""


@pytest.mark.parametrize(("kill", "status", "left"), [(signal.SIGTERM, 143, 0), (signal.SIGKILL, -9, 1)])
def test_a_killed_apply_leaves_no_model_and_the_next_one_works(command, project, kill, status, left):
    ended = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, "apply", *WRITERS["apply"], str(int(kill))])
    assert ended.returncode == status
    assert [each.suffix for each in Path("out").iterdir()] == [".partial"] * left
    assert command("apply", *WRITERS["apply"])[0] == 0


def test_a_damaged_cache_is_rebuilt_to_the_same_patch(project, private_cache, cold_cache):
    cold_cache()
    damaged = shutil.copytree(private_cache, os.environ["CSKSPEC_CACHE"], dirs_exist_ok=True)
    for entry, content in files_in(Path(damaged)).items():
        entry.write_bytes(content[:-1] + b"?")
    cskspec.compile("spec.yaml", "again")
    assert Path("again/patch.safetensors").read_bytes() == Path(PATCH).read_bytes()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_stdout_is_a_clear_error(tmp_path, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    cskspec.init(path := tmp_path / "spec.yaml")
    with (tmp_path / "spec.csk").open("w") as stdout, full_disk():
        arguments = [sys.executable, "-Bm", "cskspec", "fmt", path, "--to", "dsl"]
        ended = subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE)
    assert ended.returncode == 2 and b"system-error" in ended.stderr and b"Traceback" not in ended.stderr


def test_a_lost_temporary_folder_is_a_clear_error(project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project / "gone"))
    with pytest.raises(RunError, match="cannot-write"):
        cskspec.compile("spec.yaml", "built")


@pytest.mark.parametrize(
    ("writer", "name"),
    [("compile", "report.html"), ("compile", "report.json"), ("compare", "comparison.md"), ("trace", "trace.html")],
)
def test_a_users_file_with_the_name_of_an_output_is_kept(command, project, writer, name):
    Path(name).write_text('{"passed": 3, "spec": "mine"}')
    before = files_in(project)
    status, printed = command(writer, *WRITERS[writer][:-1], ".")
    assert (status, "output-exists" in printed, files_in(project)) == (2, True, before)


def test_a_report_with_a_merge_conflict_is_replaced(project):
    report = Path("built/report.json")
    report.write_text(f"<<<<<<< ours\n{report.read_text()}=======\n>>>>>>> theirs\n")
    cskspec.compile("spec.yaml", "built")
    assert json.loads(report.read_text())["passed"]


def test_links_in_the_output_folder_lead_no_write_elsewhere(command, project):
    before = files_in(project / "model")
    for name in ("patch.safetensors", "patch.lock", "report.html"):
        Path("built", name).unlink()
        Path("built", name).symlink_to(project / "model/model.safetensors")
    assert command("compile", *WRITERS["compile"])[0] == command("check", "spec.yaml", "--patch", PATCH)[0] == 0
    Path("built", TURN_FILE).unlink(missing_ok=True)
    Path("built", TURN_FILE).symlink_to(project / "model/config.json")
    Path("new.yaml").symlink_to(project / "model/new.yaml")
    assert command("compile", *WRITERS["compile"])[0] == command("init", "new.yaml")[0] == 2
    assert files_in(project / "model") == before


@pytest.mark.parametrize("output", [".", "../spec.yaml/model"])
def test_finetune_refuses_an_output_before_it_trains(project, monkeypatch, output):
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    monkeypatch.setattr("cskspec.commands.finetune.train", lambda *_, **__: pytest.fail("it trained"))
    with pytest.raises(RunError, match="cannot-write"):
        cskspec.finetune("../model", "../rows.json", output)


def test_finetune_keeps_generation_settings_that_transformers_will_not_save(project):
    Path("model/generation_config.json").write_text('{"do_sample": false, "temperature": 0.6}')
    cskspec.finetune("model", "rows.json", "tuned", epochs=1)
    assert AutoModelForCausalLM.from_pretrained("tuned").generation_config.temperature == 0.6


def meanwhile(monkeypatch, module, name, event):
    """Have `event` happen just before each call of a function."""
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **named: (event(), function(*given, **named))[1])


def altered(path):
    """Replace the file with one of the same layout, as another run would."""
    content = Path(path).read_bytes()
    Path("altered").write_bytes(content[:-4] + b"\0\0\0\x3f")
    Path("altered").replace(path)


@pytest.mark.parametrize("file", [PATCH, "model/model.safetensors"])
def test_a_file_that_another_run_replaces_is_not_applied_unchecked(project, monkeypatch, file):
    meanwhile(monkeypatch, matrices, "read_matrix", lambda: altered(file))
    with pytest.raises(RunError, match="file-changed"):
        cskspec.apply([PATCH], "model", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("file", [PATCH, "model/model.safetensors"])
def test_a_file_that_another_run_replaces_gets_no_verdict(project, spec, monkeypatch, file):
    meanwhile(monkeypatch, passes, "loaded", lambda: altered(file))
    with pytest.raises(RunError, match="file-changed"):
        cskspec.verify_patch(spec(model="./model"), PATCH)


def test_what_is_saved_during_a_long_run_is_kept(command, project, monkeypatch):
    meanwhile(monkeypatch, tuning, "best_of", lambda: Path("spec.yaml").write_text("mine"))
    assert cskspec.tune("quick.yaml", "spec.yaml", trials=1).spec == Path("spec-2.yaml")
    meanwhile(monkeypatch, editors, "save_file", lambda: Path(WRITERS["mend"][-1]).write_text("mine"))
    assert command("mend", *WRITERS["mend"])[0] == 2
    assert Path("spec.yaml").read_text() == Path(WRITERS["mend"][-1]).read_text() == "mine"


def test_check_and_verify_warn_of_a_lock_that_was_left_behind(project, spec, rows):
    old = Path("built/patch.lock").read_bytes()
    cskspec.compile(spec(keep=rows[:1]), "built")
    assert not cskspec.check("spec.yaml", PATCH).diagnostics
    Path("built/patch.lock").write_bytes(old)
    for found in (cskspec.check("spec.yaml", PATCH).diagnostics, cskspec.verify_patch("spec.yaml", PATCH).warnings):
        assert [(each.code, each.severity) for each in found] == [("wrong-lock", "warning")]


def test_check_warns_of_a_gate_that_the_patch_never_faced(project, spec, rows):
    checked = cskspec.check(spec(test=rows[10:16], require={"relapse": 0, "spillover": 1, "perplexity_rise": 1}), PATCH)
    assert checked.passed and [each.code for each in checked.diagnostics] == ["gate-unmeasured"]


def test_fmt_takes_windows_line_ends_as_they_are(command, project):
    tidy = cskspec.fmt("spec.yaml", write=False).replace("\n", "\r\n").encode()
    Path("spec.yaml").write_bytes(Path("spec.yaml").read_bytes().replace(b"\n", b"\r\n"))
    assert command("fmt", "spec.yaml")[0] == command("fmt", "--check", "spec.yaml")[0] == 0
    assert Path("spec.yaml").read_bytes() == tidy


@pytest.mark.parametrize("writer", ["finetune", "mend"])
def test_all_bad_options_are_named_at_once(command, writer):
    status, printed = command(writer, *WRITERS[writer], "--seed", 2**70, "--learning-rate", "nan")
    assert status == 1 and printed.count("bad-option") == 2
