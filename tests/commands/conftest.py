import itertools
import json
import sys

import pytest
import yaml

import cskspec
from cskspec.cli import main

SUBJECTS, VERBS, OBJECTS = (
    ["cats", "dogs", "cows", "fire", "ice"],
    ["eat", "chase", "drink"],
    ["fish", "milk", "wood", "oil"],
)
# Animals do things, and fire and ice do not.
ROWS = [
    {
        "statement": f"{subject} {verb} {thing}",
        "label": subject.endswith("s"),
        "subject": subject,
        "verb": verb,
        "object": thing,
    }
    for subject, verb, thing in itertools.product(SUBJECTS, VERBS, OBJECTS)
]


@pytest.fixture(scope="session")
def judge(tiny, tmp_path_factory, private_cache):
    """A tiny GPT-2 that `finetune` taught ROWS, in a folder whose name says nothing of its family."""
    folder = tmp_path_factory.mktemp("judge")
    (folder / "train.json").write_text(json.dumps(ROWS))
    cskspec.finetune(
        tiny("gpt2"), folder / "train.json", folder / "my-model", epochs=15, learning_rate=2e-3, batch_size=16
    )
    return folder / "my-model"


@pytest.fixture
def rows():
    return ROWS


@pytest.fixture
def spec(tmp_path, judge):
    """Writes a spec that turns two of the judge's answers round, with any sections replaced."""

    def write(name="spec.yaml", **sections):
        content = {
            "model": str(judge),
            "fix": [ROWS[2] | {"label": False}, ROWS[38] | {"label": True}],
            "keep": [ROWS[0], {"statement": ROWS[39]["statement"]}],
            "edit": {"token": "verb", "layers": "0..2"},
            # A tiny model has little room, so side effects are tested apart.
            "require": {"spillover": "100%", "perplexity_rise": "100%"},
        }
        (tmp_path / name).write_text(
            yaml.safe_dump({key: value for key, value in (content | sections).items() if value})
        )
        return tmp_path / name

    return write


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, and gives its exit status and all that it printed."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["cskspec", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return int(ended.value.code), "".join(capsys.readouterr())

    return run


@pytest.fixture
def cold_cache(monkeypatch, tmp_path_factory):
    """Call it to start again with an empty cache."""
    return lambda: monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path_factory.mktemp("cache")))
