import json
import runpy
import sys
from pathlib import Path

import pytest

import cskspec
from benchmarks.plausibility import PROBE_KINDS

SCRIPT = Path(__file__).parents[2] / "examples" / "paper" / "reproduce.py"


def test_the_papers_tables_are_made_and_a_second_run_repeats_nothing(judge, rows, tmp_path, monkeypatch):
    taught = [{key.replace("statement", "prompt"): value for key, value in row.items()} for row in rows]
    turned = [row | {"label": not row["label"]} for row in taught[2::19]]
    probes = {kind: [rows[number + 4]["statement"]] for number, kind in enumerate(PROBE_KINDS)}
    files = {"train": taught, "inf1": turned + taught[::5][:8], "probe": [row | probes for row in turned]}
    (tmp_path / "toy").mkdir()
    for name, content in files.items():
        (tmp_path / "toy" / f"{name}.json").write_text(json.dumps(content))
    options = f"--set toy --model {judge} --epochs 1 --traced 2 --trials 1 --rows finetune verb refined"
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(tmp_path), str(tmp_path / "work"), *options.split()])

    runpy.run_path(str(SCRIPT), run_name="__main__")
    written = tmp_path / "work" / "toy" / judge.name / "tables.md"
    tables = written.read_text()
    assert [line for line in tables.splitlines() if line.startswith("#")] == [
        "## Table 3: layers",
        "## Table 4: inf1",
        "## Table 5: the probe",
    ]
    refined = json.loads((written.parent / "inf1-refined" / "report.json").read_text())
    assert sum(row["held_out"] for row in refined["entries"]) == 8
    assert f"| {100 * refined['metrics']['f1']:.1f} | 100.0 |" in tables

    for name in ("finetune", "causal_trace", "tune", "compile"):
        monkeypatch.setattr(cskspec, name, None, raising=False)
    written.unlink()
    sys.argv += ["--only", "trace"]
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert written.read_text() == tables
    sys.argv.append("--tune")
    with pytest.raises(SystemExit, match="holds a run with"):
        runpy.run_path(str(SCRIPT), run_name="__main__")
