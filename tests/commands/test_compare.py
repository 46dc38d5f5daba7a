import csv
import io
import itertools
import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import cskspec
from cskspec.report import comparison_plot
from cskspec.report.comparison import short_names
from cskspec.report.comparison_table import render_table
from cskspec.report.formats import format_report
from tests.report.samples import empty, failing, passing, row

MEASURED = {"efficacy": 1.0, "relapse": 0.031}


@pytest.fixture
def saved(tmp_path):
    def save(name, report=None, **changes):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "report.json").write_text((report or passing(**changes)).model_dump_json(), "utf-8")
        return tmp_path / name

    return save


def cells(printed, head):
    return next(line for line in printed.splitlines() if line.startswith(head)).removeprefix(head).split()


def test_reports_stand_side_by_side_with_every_metric_that_any_has(command, saved):
    saved("a/build", metrics={"new_metric": 0.25, **MEASURED})
    saved("b/build", failing(method="memit_csk", token="subject", layers=[0, 2, 3]))
    status, printed = command("compare", "a/build", "b/build/report.json")
    assert status == 0 and printed.splitlines()[0].split() == ["a", "b"]
    assert cells(printed, "verdict") == ["passed", "failed"] and cells(printed, "method") == ["refined", "memit_csk"]
    assert cells(printed, "layers") == ["1..2", "0,", "2..3"]
    assert cells(printed, "efficacy") == ["100%", "!", "50%"]
    assert cells(printed, "relapse") == ["3.1%", "-"] and cells(printed, "new_metric") == ["25%", "-"]


def test_a_wide_table_is_folded(saved):
    text = render_table(cskspec.compare([saved(f"run-{number}") for number in range(12)]), "text", 60)
    assert max(map(len, text.splitlines())) <= 60 and all(f"run-{number}" in text.split() for number in range(12))


@pytest.mark.parametrize(
    "files, names",
    [
        ("/x/verb/build/report.json", "verb"),
        ("/x/old.json /x/new.json", "old.json new.json"),
        ("/a/verb/report.json /b/verb/report.json /b/last/report.json", "a/verb b/verb b/last"),
        ("/x/a/report.json /x/a/b/report.json", "a b"),
        ("/x/a/report.json /x/b.json", "a/report.json x/b.json"),
    ],
)
def test_names_are_short_and_distinct(files, names):
    assert short_names([Path(file) for file in files.split()]) == names.split()


def test_different_bases_and_entries_are_pointed_out(saved):
    one, shuffled = saved("one"), saved("shuffled", entries=passing().entries[::-1])
    other = saved("other", base="cc" * 16, entries=[*passing().entries, row("Ice melts stone", section="test")])
    same = cskspec.compare([one, shuffled, one / "report.json"])
    assert len(same.runs) == 2 and not same.warnings
    bases, entries = cskspec.compare([one, other, shuffled]).warnings
    assert bases.code == "different-bases" and "(one, shuffled) against (other)" in bases.message
    assert entries.code == "different-entries" and "under `test`:" in entries.message


def test_names_stay_text_in_every_format(saved):
    name = "=1+1 `a|b` [bold]$\\frac$ \x1b[2J"
    comparison = cskspec.compare([saved(name, model="@SUM(A1)", metrics={"perplexity_rise": -0.5}), saved("plain")])
    header, first, _ = csv.reader(io.StringIO(render_table(comparison, "csv")))
    sheet = dict(zip(header, first, strict=True))
    assert (sheet["report"][:5], sheet["model"], sheet["perplexity_rise"]) == ("'=1+1", "'@SUM(A1)", "-0.5")
    assert "| `` =1+1 `a\\|b` [bold]$\\frac$ \\u001b[2J `` |" in render_table(comparison, "markdown")
    assert "[bold]$\\frac$ \\u001b[2J" in render_table(comparison, "text")
    assert json.loads(render_table(comparison, "json"))["reports"][0]["name"] == name


def test_each_unusable_file_is_named_and_nothing_is_written(command, saved, tmp_path):
    whole = (saved("good") / "report.json").read_bytes()
    contents = {"cut": whole[:200], "foreign": b'{"name": 1}', "binary": b"\xff\x00", "deep": b"[" * 100_000}
    contents["markup"] = whole.replace(b'"refined"', b'"<b>"')
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    status, printed = command("compare", "good", *contents, "absent", "-o", "out")
    assert status == 1 and all(f"not-a-report {name!r}" in printed for name in contents)
    assert "file-not-found 'absent'" in printed and not (tmp_path / "out").exists()


def test_what_verify_prints_is_read_even_with_a_figure_that_overflowed(tmp_path):
    report = passing(metrics={"efficacy": 1.0, "perplexity_rise": float("inf")})
    (tmp_path / "verified.json").write_text(format_report(report, "json"))
    assert cskspec.compare(tmp_path / "verified.json").runs[0].metrics == {"efficacy": 1.0}


def test_the_folder_holds_a_plot_only_of_what_was_measured(saved, tmp_path):
    out, measured, bare = tmp_path / "out", saved("$\\frac$ 猫", metrics=MEASURED), saved("bare", empty())
    warning = cskspec.compare([measured, bare], out).warnings[-1]
    assert warning.code == "not-plotted" and warning.message.endswith(": bare")
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "there is no plot" in cskspec.compare([bare], out).warnings[-1].message
    assert sorted(file.suffix for file in out.iterdir()) == [".csv", ".json", ".md"]


def test_a_file_in_the_way_leaves_the_others_unwritten(saved, tmp_path):
    (tmp_path / "out/comparison.json").mkdir(parents=True)
    with pytest.raises(cskspec.RunError, match="output-exists"):
        cskspec.compare([saved("a")], tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["comparison.json"]


def test_labels_in_a_crowd_cover_neither_each_other_nor_a_point(saved):
    (run,), chance = cskspec.compare([saved("a")]).runs, random.Random(0)
    points = [(0.3, 0.4), (0.0, 1.0), (0.0, 1.0), *((chance.random() / 20, 1 - chance.random() / 20) for _ in range(9))]
    runs = [replace(run, name=f"run-{n}", metrics={"relapse": x, "efficacy": y}) for n, (x, y) in enumerate(points)]
    (axes,) = comparison_plot.draw(runs).axes
    labels = [text for text in axes.texts if text.get_text().startswith("run-")]
    assert sorted(name for text in labels for name in text.get_text().split()) == sorted(run.name for run in runs)
    boxes = [text.get_window_extent() for text in labels]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert not any(box.count_contains(axes.transData.transform(points)) for box in boxes)


def test_neither_torch_nor_pyplot_is_imported(saved, tmp_path):
    script = "import sys, cskspec; cskspec.compare([sys.argv[1]], sys.argv[2]); print(*sys.modules)"
    arguments = [sys.executable, "-c", script, saved("a", metrics=MEASURED), tmp_path / "out"]
    modules = set(subprocess.check_output(arguments, text=True).split())
    assert "matplotlib" in modules and modules.isdisjoint({"torch", "matplotlib.pyplot"})
