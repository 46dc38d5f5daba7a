"""What is installed from a clone or an archive, where an editable install would hide a missing file."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def built(target, source, folder):
    """Build an archive, and unpack it."""
    build = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    [archive] = folder.iterdir()
    if target == "wheel":
        shutil.unpack_archive(archive, folder, "zip")
        return folder
    subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=folder, check=True)
    return folder


def files_of_package(root):
    files = (file for file in root.glob("cskspec/**/*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(root): file.read_bytes() for file in files}


def test_a_wheel_built_from_the_sdist_is_whole(tmp_path):
    wheel = built("wheel", built("sdist", ROOT, tmp_path / "sdist"), tmp_path / "wheel")
    assert files_of_package(wheel) == files_of_package(ROOT)
    for command in ("init", "check"):  # the DSL needs the grammar, which is a link in the source
        arguments = [sys.executable, "-m", "cskspec", command, "spec.csk"]
        subprocess.run(arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(wheel)}, check=True)


def test_the_pins_for_check_are_within_the_projects_ranges():
    lines = (ROOT / ".github/action/check-requirements.txt").read_text("utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    ranges = {canonicalize_name(each.name): each.specifier for each in declared}
    for pin in pins:
        [exact] = pin.specifier
        assert pin.name not in ranges or exact.version in ranges[pin.name], f"Renew the pin of {pin.name}."
    assert "torch" not in {pin.name for pin in pins}


@pytest.mark.parametrize(
    "hook", yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes()), ids=lambda hook: hook["id"]
)
def test_the_hooks_take_specs_and_no_other_yaml(hook):
    specs = ["spec.yaml", "edits/spec.yml", "specs/a.yaml", "edits/specs/more/a.yaml", "a.csk"]
    others = [".github/workflows/spec.yml", "pubspec.yaml", "specs/a.csv", "specs/patch.lock", "config.yaml"]
    assert [name for name in specs + others if re.search(hook["files"], name)] == specs
