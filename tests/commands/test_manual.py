"""The manual's examples, run as they are printed. Tiny models stand in folders that have the hub's names."""

import gzip
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import cskspec

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"))


def stand_in(name, folder):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to(folder)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["../README.md", "models.md"])
def test_specs_that_name_no_file_pass_check(page):
    (example,) = blocks(page, "yaml")
    Path("spec.yaml").write_text(example)
    assert cskspec.check("spec.yaml").diagnostics == ()


def test_the_guide_leads_from_a_mistake_to_a_fix_and_a_stale_patch(gpt2, command, monkeypatch, capsys):
    def ask(model):
        monkeypatch.setattr(sys, "argv", ["ask.py", model, "Fish breathe through their"])
        exec(blocks("guide.md", "python")[0], {})
        return capsys.readouterr().out.splitlines()[-1].removeprefix(sys.argv[-1])

    stand_in("openai-community/gpt2", gpt2)
    spec, _workflow, further_fix = blocks("guide.md", "yaml")
    spec += "require: {spillover: 100%, perplexity_rise: 100%}\n"  # a tiny model has little room
    lines = re.findall(r"(?m)^cskspec (.+)", "".join(blocks("guide.md", "sh")))
    check, compile, apply, check_patch, _compile_again = map(shlex.split, lines)

    Path("spec.yaml").write_text(spec)
    before = ask("openai-community/gpt2")
    for words in (check, compile, apply, check_patch):
        status, printed = command(*words)
        assert status == 0, printed
    after = ask("fixed")  # two tokens, which here are only the start of the word
    assert after != before and after.strip() and " gills".startswith(after)

    Path("spec.yaml").write_text(spec.replace("fix:\n", f"fix:\n{further_fix}"))
    status, printed = command(*check_patch)
    assert status == 1 and "patch-stale" in printed


def test_the_api_example_compiles_and_patches(spec):
    Path("specs").mkdir()
    spec("specs/quickstart.yaml")
    (example,), names = blocks("commands.md", "python"), {}
    exec(example, names)
    assert names["report"].passed and "model" in names


def test_the_analysis_example_fixes_the_mistakes_that_it_finds(gpt2):
    stand_in("google/flan-t5-small", gpt2)
    # A random model prefers the shorter choice.
    rows = [
        {"prompt": "Where is the movie?", "choices": ["city", "a hot wet table"], "answer": "a hot wet table"},
        {"prompt": "Where is milk kept?", "choices": ["fridge", "river"], "answer": "fridge"},
    ]
    Path("dev_rand_split.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("assertions.csv.gz").write_bytes(gzip.compress(b"movie,AtLocation,city\nmilk,AtLocation,fridge\n"))
    (example,), names = blocks("analysis.md", "python"), {}
    exec(example, names)
    assert [row.outcome for row in names["report"].entries if row.section == "fix"] == ["fixed"]
