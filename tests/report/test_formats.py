import json
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from cskspec.errors import Diagnostic, Location
from cskspec.report.formats import format_diagnostics, format_report
from cskspec.report.wording import printable
from tests.report.samples import AWKWARD, failing, passing, row

TYPO = Diagnostic("unknown-key", "100% unknown", "Did you mean `fix`?", Location("a,b:c.yaml", 2, 3))
UNPLACED = Diagnostic("stale-patch", "the patch is stale", "Compile it again.", severity="warning")
CHECKED = {"a,b:c.yaml": [TYPO], "warned.yaml": [UNPLACED], "clean.yaml": []}


def test_json_has_the_verdict_and_flat_findings():
    checked = json.loads(format_diagnostics(CHECKED, "json"))
    assert checked["passed"] is False
    assert [(found["spec"], found["line"], found["code"]) for found in checked["findings"]] == [
        ("a,b:c.yaml", 2, "unknown-key"),
        ("warned.yaml", None, "stale-patch"),
    ]
    assert json.loads(format_diagnostics({"warned.yaml": [UNPLACED]}, "json"))["passed"] is True


def test_a_reports_json_adds_findings_to_the_record():
    document = json.loads(format_report(failing(AWKWARD), "json"))
    assert document.pop("findings")[0]["code"] == "gate-failed"
    assert document == failing(AWKWARD).model_dump(mode="json")


def test_annotations_are_escaped_and_fall_back_to_the_spec(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    typo, unplaced = format_diagnostics(CHECKED, "github").splitlines()
    assert typo == (
        "::error file=a%2Cb%3Ac.yaml,line=2,col=3,title=unknown-key"
        "::a,b:c.yaml:2:3: unknown-key 100%25 unknown%0A  hint: Did you mean `fix`?"
    )
    assert unplaced.startswith("::warning file=warned.yaml,line=1,")


def test_annotations_name_files_from_the_repositorys_root(tmp_path, monkeypatch):
    (tmp_path / "specs").mkdir()
    monkeypatch.chdir(tmp_path / "specs")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    lines = format_report(failing(AWKWARD), "github").splitlines()
    assert [line.split(",col")[0] for line in lines] == [
        *["::error file=specs/spec.yaml,line=1"] * 2,
        *["::error file=specs/spec.yaml,line=4"] * 2,
        "::warning file=specs/spec.yaml,line=4",
    ]


def test_junit_has_a_case_for_each_gate_and_each_error():
    root = ElementTree.fromstring(format_report(failing(AWKWARD), "junit"))
    cases = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert (cases["efficacy"], cases["kept"], cases["relapse"]) == (["failure"], [], ["skipped"])
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("6", "4", "1")
    assert printable(AWKWARD) in root.find("*/system-out").text


def test_junit_has_a_suite_for_each_checked_spec():
    root = ElementTree.fromstring(format_diagnostics(CHECKED, "junit"))
    assert [(suite.get("tests"), suite.get("failures")) for suite in root] == [("1", "1"), ("1", "0"), ("1", "0")]


def test_markdown_keeps_users_text_in_code():
    text = format_report(failing(AWKWARD, spec=AWKWARD), "markdown")
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "<img" in token.content} == {"code_inline", "fence"}
    assert "| efficacy | 50% | 1 of 2 | at least 100% | **failed** |" in text


def test_markdown_fits_a_step_summary():
    report = failing(entries=[row("word " * 200, line, outcome="not_fixed") for line in range(5000)])
    text = format_report(report, "markdown")
    assert len(text.encode()) < 2**20
    assert "... and 4,952 more" in text
    assert "Findings" not in format_report(passing(), "markdown")
