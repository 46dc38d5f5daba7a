from pathlib import Path

import pytest

from cskspec.search.pinning import pinned
from cskspec.spec import format_spec, load_spec, resolve, syntax_of

PINS = {"token": "verb", "layers": "4..8", "learning_rate": "3e-05"}
YAML = """\
# The judge
model: ./judge

edit:
  layers: auto  # to be searched
  statistics_text: text.txt

fix:
  - &rows {file: data/rows.csv}  # reviewed
  # - Dogs fly
test:
  - *rows
"""
DSL = """\
model "./judge"  # The judge

# reviewed
fix from "data/rows.csv"
"""


def tuned(folder, name, text, output):
    (folder / "judge").mkdir()
    (folder / "data").mkdir()
    (folder / "data/rows.csv").write_text("statement,label\nCats eat fish,true\n")
    (folder / "text.txt").write_text("General text.")
    source, output = folder / name, folder / output
    source.write_text(text)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(pinned(format_spec(source), syntax_of(source), PINS, syntax_of(output), folder, output.parent))
    return output


def test_comments_stay_with_their_lines(tmp_path):
    lines = tuned(tmp_path, "spec.yaml", YAML, "tuned.yaml").read_text().splitlines()
    before = format_spec(tmp_path / "spec.yaml").splitlines()
    assert [line for line in before if line not in lines] == ["  layers: auto  # to be searched"]
    added = [line for line in lines if line not in before]
    assert added == ["  layers: 4..8  # to be searched", "  token: verb", "  learning_rate: 3e-05"]
    assert len(lines) == len(before) + 2


def test_a_spec_with_no_edit_section_gets_one_at_its_end(tmp_path):
    text = tuned(tmp_path, "spec.csk", DSL, "tuned.csk").read_text()
    assert text == f"{DSL}\nedit verb at layers 4..8 with learning_rate = 3e-05\n"


@pytest.mark.parametrize("output", ["out/deep/tuned.yaml", "data/tuned.csk"])
@pytest.mark.parametrize(("name", "text"), [("spec.yaml", YAML), ("spec.csk", DSL)], ids=["yaml", "dsl"])
def test_paths_lead_to_the_same_files_from_another_folder(tmp_path, name, text, output):
    written = tuned(tmp_path, name, text, output)
    program = resolve(load_spec(written))
    assert (program.edit.token, program.edit.layers, program.edit.learning_rate) == ("verb", (4, 5, 6, 7, 8), 3e-5)
    assert (written.parent / program.model.name).resolve() == (tmp_path / "judge").resolve()
    assert {Path(read.file).resolve() for read in program.columns} == {(tmp_path / "data/rows.csv").resolve()}
    assert "# The judge" in written.read_text() and "# reviewed" in written.read_text()


@pytest.mark.parametrize(("written", "patches"), [("a", ["a"]), ("[a, data/b]", ["a", "data/b"])])
def test_earlier_patches_are_found_from_another_folder(tmp_path, written, patches):
    base = resolve(load_spec(tuned(tmp_path, "spec.yaml", f"{YAML}base: {written}\n", "out/tuned.csk"))).base
    assert [path.resolve() for path in base] == [(tmp_path / patch).resolve() for patch in patches]


def test_a_hub_id_is_no_path(tmp_path):
    written = tuned(tmp_path, "spec.csk", DSL.replace("./judge", "someone/judge"), "out/tuned.csk")
    assert load_spec(written).model.name == "someone/judge"
