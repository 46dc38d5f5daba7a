"""The `--format` outputs, for programs and CI services. Each is drawn from a list of findings for each spec."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree as xml

from cskspec.errors import Diagnostic, Location
from cskspec.report import wording
from cskspec.report.findings import findings, gate_finding
from cskspec.report.record import Report
from cskspec.report.wording import printable

Format = Literal["json", "github", "junit", "markdown"]

# A GitHub step summary holds 1 MiB.
_SUMMARY_FINDINGS = 50
_SUMMARY_LINE_LENGTH = 500


class _Result(NamedTuple):
    spec: str
    passed: bool
    findings: Sequence[Diagnostic]
    report: Report | None = None


def format_diagnostics(diagnostics: Mapping[str, Sequence[Diagnostic]], format: Format) -> str:
    """For `check`, and for a compile that ended before it had a report. The keys are the spec files."""
    results = [
        _Result(spec, all(diagnostic.severity != "error" for diagnostic in found), found)
        for spec, found in diagnostics.items()
    ]
    return _render(results, format)


def format_report(report: Report, format: Format) -> str:
    """For `compile` and `verify`."""
    return _render([_Result(report.spec, report.passed, findings(report), report)], format)


def _render(results: list[_Result], format: Format) -> str:
    render = {"json": _json, "github": _github, "junit": _junit, "markdown": _markdown}[format]
    return "".join(f"{line}\n" for line in render(results))


def _json(results: list[_Result]) -> Iterator[str]:
    document: dict[str, object] = {
        "passed": all(result.passed for result in results),
        "findings": [
            {
                "spec": result.spec,
                **(finding.location._asdict() if finding.location else dict.fromkeys(Location._fields)),
                "severity": finding.severity,
                "code": finding.code,
                "message": finding.message,
                "hint": finding.hint,
            }
            for result in results
            for finding in result.findings
        ],
    }
    for result in results:
        if result.report:
            document |= json.loads(result.report.model_dump_json())  # by way of JSON, which has no NaN
    yield json.dumps(document)


def _github(results: list[_Result]) -> Iterator[str]:
    for result in results:
        for finding in result.findings:
            file, line, column = finding.location or Location(result.spec)
            place = f"file={_github_property(_from_workspace(file))},line={line},col={column}"
            # The message repeats the place, because the log shows only messages and GitHub drops the 11th annotation.
            message = "%0A".join(text.replace("%", "%25") for text in _finding_lines(finding))
            yield f"::{finding.severity} {place},title={_github_property(finding.code)}::{message}"


def _github_property(text: str) -> str:
    return printable(text).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")


def _from_workspace(file: str) -> str:
    """GitHub finds a file by its path from the repository's root, whichever folder the step runs in."""
    path = Path(file).absolute()
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", "")).absolute()
    return Path(os.path.relpath(path, workspace)).as_posix() if path.is_relative_to(workspace) else file


def _junit(results: list[_Result]) -> Iterator[str]:
    root = xml.Element("testsuites", name="cskspec")
    root.extend(map(_junit_suite, results))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    xml.indent(root)
    yield xml.tostring(root, encoding="us-ascii", xml_declaration=True).decode()


def _junit_suite(result: _Result) -> xml.Element:
    """A case for each gate and each other error. JUnit has no warnings, so they go into the suite's output."""
    suite = xml.Element("testsuite", name=printable(result.spec))

    def case(name: str, failure: Diagnostic | None = None) -> xml.Element:
        element = xml.SubElement(suite, "testcase", classname=printable(result.spec), name=printable(name))
        if failure:
            detail = xml.SubElement(element, "failure", type=failure.code, message=printable(failure.message))
            detail.text = "\n".join(_finding_lines(failure))
        return element

    if result.report:
        for gate in result.report.gates:
            element = case(gate.name, None if gate.passed else gate_finding(gate, result.report))
            if wording.gate_status(gate) == "skipped":
                xml.SubElement(element, "skipped", message=wording.gate_value(gate))
    elif result.passed:
        case("check")
    for finding in _besides_gates(result):
        if finding.severity == "error":
            case(str(finding), finding)
    if warnings := [printable(str(finding)) for finding in result.findings if finding.severity == "warning"]:
        xml.SubElement(suite, "system-out").text = "\n".join(warnings)
    return suite


def _markdown(results: list[_Result]) -> Iterator[str]:
    """Users' text stands only in code spans and blocks, where it cannot become a link, a mention or markup."""
    shown_each = max(1, _SUMMARY_FINDINGS // max(1, len(results)))
    for result in results:
        spec = printable(result.spec)
        yield f"### {'Passed' if result.passed else 'Failed'}: {fence(spec, 1)} {spec} {fence(spec, 1)}\n"
        if result.report:
            yield f"{wording.summary(result.report)} Patch: {wording.patch_summary(result.report)}.\n"
            yield from _markdown_gates(result.report)
            yield from _markdown_scores(result.report)
        others = _besides_gates(result)
        lines = [line for finding in others[:shown_each] for line in _finding_lines(finding)]
        if len(others) > shown_each:
            lines.append(f"... and {len(others) - shown_each:,} more")
        yield from _markdown_block("Findings", lines)
        if result.report:
            yield from _markdown_block("What to try", [printable(advice) for advice in result.report.advice])


def _markdown_gates(report: Report) -> Iterator[str]:
    yield "| Gate | Measured | Counts | Limit | Result |"
    yield "| --- | ---: | ---: | --- | --- |"
    for gate in report.gates:
        status = wording.gate_status(gate) if gate.passed else "**failed**"
        cells = (gate.name, wording.gate_value(gate), wording.gate_counts(gate), wording.gate_limit(gate), status)
        yield f"| {' | '.join(cells)} |"
    yield ""


def _markdown_scores(report: Report) -> Iterator[str]:
    if report.scores:
        rows = [wording.SCORE_HEADINGS, ("---", "---:", "---:", "---:"), *map(wording.score_cells, report.scores)]
        yield from (f"| {' | '.join(cells)} |" for cells in rows)
        yield ""


def _markdown_block(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        text = "\n".join(wording.clipped(line, _SUMMARY_LINE_LENGTH) for line in lines)
        yield f"**{title}**\n\n{fence(text, 3)}text\n{text}\n{fence(text, 3)}\n"


def fence(text: str, shortest: int) -> str:
    """More backticks than `text` has in a row, so that it cannot end its own code."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _besides_gates(result: _Result) -> list[Diagnostic]:
    """For the formats that show a report's gates in a place of their own."""
    return [finding for finding in result.findings if not (result.report and finding.code == "gate-failed")]


def _finding_lines(finding: Diagnostic) -> tuple[str, str]:
    mark = " (warning)" if finding.severity == "warning" else ""
    return printable(f"{finding}{mark}"), printable(f"  hint: {finding.hint}")
