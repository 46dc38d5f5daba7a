"""Runs action.yml's shell steps as GitHub would. Python is this one, and caches are only their keys."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


@dataclass
class Run:
    status: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    saved: list = field(default_factory=list)  # the keys of the caches

    @property
    def annotations(self):
        heard = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return [line for line in heard.splitlines() if line.lstrip().startswith("::")]


def run_action(workspace, temp, inputs, *, caches=(), install=False):
    """`caches` are the keys that earlier runs saved. Unless `install`, this environment serves as the action's own."""
    inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()} | inputs
    context = defaultdict(str, {f"inputs.{name}": value for name, value in inputs.items()})
    files, run = Path(mkdtemp(dir=temp)), Run()
    environment = os.environ | {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(files / "output"),
        "GITHUB_STEP_SUMMARY": str(files / "summary"),
        "GITHUB_WORKSPACE": str(workspace),
        "RUNNER_ARCH": "X64",
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": str(temp),
    }
    (files / "summary").touch()
    for step in ACTION["runs"]["steps"]:
        if not holds(step.get("if", ""), context, failed=run.status != 0):
            continue
        if "uses" in step:
            outputs = use(step["uses"], expanded(step["with"], context), caches, run)
        else:
            outputs = shell(step, context, environment, run)
        if "venv" in outputs and not install and not (venv := Path(outputs["venv"])).exists():
            venv.parent.mkdir()
            venv.symlink_to(sys.prefix)
        context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
    run.summary = (files / "summary").read_text("utf-8")
    run.outputs = expanded({name: about["value"] for name, about in ACTION["outputs"].items()}, context)
    return run


def expanded(texts, context):
    return {name: EXPRESSION.sub(lambda found: context[found[1]], str(text)) for name, text in texts.items()}


def holds(condition, context, failed):
    """Of comparisons joined by `&&`. After a failure, only a step that asks for `!cancelled()` runs."""
    terms = EXPRESSION.sub(r"\1", condition).split(" && ") if condition else []
    for term in set(terms) - {"!cancelled()"}:
        left, sign, right = term.split()
        if (context[left] == (right[1:-1] if right[0] == "'" else context[right])) != (sign == "=="):
            return False
    return "!cancelled()" in terms or not failed


def use(action, given, caches, run):
    match action.partition("@")[0]:
        case "actions/setup-python":
            return {"python-path": sys.executable}
        case "actions/cache/restore":
            found = [key for key in caches if key.startswith(given.get("restore-keys", given["key"]))]
            return {"cache-hit": str(given["key"] in found).lower(), "cache-matched-key": found[-1]} if found else {}
        case "actions/cache/save":
            run.saved.append(given["key"])
            return {}
    raise NotImplementedError(action)


def shell(step, context, environment, run):
    output = Path(environment["GITHUB_OUTPUT"])
    output.write_text("")
    folder = expanded({"folder": step.get("working-directory", ".")}, context)["folder"]
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=Path(environment["GITHUB_WORKSPACE"], folder),
        env=environment | expanded(step["env"], context),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    run.status, run.log = run.status or done.returncode, run.log + done.stdout
    return dict(line.split("=", 1) for line in output.read_text("utf-8").splitlines())
