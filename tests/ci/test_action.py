import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from tests.ci.runner import ACTION, ROOT, run_action

SPEC = """\
model: {model}
fix:
  - {{prompt: "The [cat] eats", answer: {answer}}}
edit: {{layers: 0..2}}
require:
  spillover: 100%
  perplexity_rise: 100%
"""
needs_actionlint = pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")


@pytest.fixture
def folder(tmp_path):
    """A subfolder of the repository."""
    (tmp_path / "repository/my edits").mkdir(parents=True)
    return tmp_path / "repository/my edits"


@pytest.fixture
def action(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path / "results"))

    def run(caches=(), **inputs):
        return run_action(folder.parent, tmp_path, {"working-directory": folder.name} | inputs, caches=caches)

    return run


def places(run):
    return [line.split("::")[1] for line in run.annotations]


def failures(run):
    return [failure.get("type") for failure in ElementTree.parse(run.outputs["junit"]).iter("failure")]


def test_check_annotates_each_spec_from_the_repositorys_root(action, folder):
    shutil.copy(ROOT / "specs/wide.csk", folder)
    (folder / "typo.yaml").write_text("model: gpt2\nfix:\n  - {prompt: Ice is, answer: cold}\nkepe: []\n")
    run = action(spec="*.csk\n*.yaml\n")
    assert run.status == 1
    assert places(run) == ["error file=my edits/typo.yaml,line=4,col=1,title=unknown-key"]
    assert "Passed: ` wide.csk `" in run.summary and "Failed: ` typo.yaml `" in run.summary
    assert failures(run) == ["unknown-key"]
    assert subprocess.check_output([run.outputs["executable"], "--version"]).startswith(b"cskspec")


def test_compile_then_verify_then_a_forgotten_recompile(action, folder, gpt2):
    spec, patch = folder / "spec.yaml", "build/patch.safetensors"
    spec.write_text(SPEC.format(model=gpt2, answer="stone"))
    compiled = action(command="compile", spec="spec.yaml")
    assert (compiled.status, failures(compiled)) == (0, []), compiled.log
    assert "| efficacy | 100% | 1 of 1 |" in compiled.summary
    assert [key.split("-")[1] for key in compiled.saved] == ["pip", "results"]
    assert action(spec="spec.yaml", patch=patch).status == 0

    spec.write_text(spec.read_text() + "  efficacy: 100%\n  test_accuracy: 100%\n")
    spec.write_text(spec.read_text() + "test:\n  - {prompt: Ice is, answer: red green blue}\n")
    verified = action(compiled.saved, command="verify", spec="spec.yaml", patch=patch)
    assert verified.status == 1
    assert places(verified) == [
        "error file=my edits/spec.yaml,line=9,col=18,title=gate-failed",
        "error file=my edits/spec.yaml,line=11,col=5,title=entry-not-fixed",
    ]
    assert [key.split("-")[1] for key in verified.saved] == ["results"]

    spec.write_text(SPEC.format(model=gpt2, answer="glass"))
    for command in ("check", "verify"):
        stale = action([*compiled.saved, *verified.saved], command=command, spec="spec.yaml", patch=patch)
        assert (stale.status, failures(stale)) == (1, ["patch-stale"])
    assert stale.saved == []


def test_a_downloaded_model_is_saved_once(action, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    snapshot = tmp_path / "hub/models--someone--tiny/snapshots/0"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    (folder / "spec.yaml").write_text(SPEC.format(model="someone/tiny", answer="stone"))
    first = action(command="compile", spec="spec.yaml")
    assert first.status == 2 and [key.split("-")[1] for key in first.saved] == ["pip", "model"]
    assert action(first.saved, command="compile", spec="spec.yaml").saved == []
    assert action(command="compile", spec="spec.yaml", cache="false").saved == []


def test_a_spec_cannot_bring_a_file_from_outside_the_checkout_into_the_log(action, folder, tmp_path):
    (tmp_path / "private.csv").write_text("hunter2\n")
    (folder / "spec.yaml").write_text("model: gpt2\nfix: [{file: ../../private.csv}]\n")
    run = action(spec="spec.yaml")
    assert failures(run) == ["outside-root"] and "hunter2" not in run.log + run.summary


def test_inputs_stay_text(action, folder):
    run = action(spec='::warning::"; touch made; $(touch made) `touch made`.yaml')
    assert run.status == 1 and len(run.annotations) == 1 and not (folder / "made").exists()
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"command": "apply", "spec": "a.yaml"}, "must be check, verify or compile"),
        ({}, "`spec` is missing"),
        ({"command": "verify", "spec": "a.yaml"}, "needs the input `patch`"),
        ({"command": "compile", "spec": "a.yaml", "patch": "a"}, "takes no `patch`"),
        ({"command": "compile", "spec": "a.yaml\nb.yaml"}, "take one spec"),
    ],
)
def test_wrong_inputs_are_refused(action, inputs, message):
    run = action(cache="false", **inputs)
    [annotation] = run.annotations
    assert run.status == 2 and message in annotation


def lint(workflow):
    done = subprocess.run(
        ["actionlint", "-stdin-filename", ".github/workflows/ci.yml", "-"],
        input=workflow,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@needs_actionlint
def test_the_steps_pass_actionlint():
    """actionlint reads only an action's inputs and outputs, so the steps are put to it as a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: about["value"] for name, about in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    lint(yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}))


@needs_actionlint
@pytest.mark.parametrize("file", [".github/workflows/ci.yml", "docs/ci.md", "docs/guide.md"])
def test_the_workflows_pass_actionlint(file):
    text = (ROOT / file).read_text("utf-8")
    [workflow] = [block for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", text) or [text] if "\njobs:" in block]
    lint(workflow.replace("<owner>/cskspec@<commit>", "./"))


def test_the_manual_names_each_input_and_output():
    manual = (ROOT / "docs/ci.md").read_text("utf-8")
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in manual] == []
