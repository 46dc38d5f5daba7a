import pytest

from cskspec.report.findings import findings
from cskspec.report.wording import layer_list, percent
from tests.report.samples import failing, gate, passing, row


def test_a_failure_is_found_at_its_lines():
    found = findings(failing())
    assert [(finding.code, finding.location.line, finding.severity) for finding in found] == [
        ("gate-failed", 1, "error"),
        ("gate-failed", 1, "error"),
        ("entry-not-fixed", 4, "error"),
        ("neighbour-flipped", 4, "error"),
        ("cut-at-hash", 4, "warning"),
    ]
    assert found[0].message == "efficacy is 50% (1 of 2), and must be at least 100%"
    assert found[2].hint == 'It pulls against "Water extinguishes fire" (spec.yaml:6).'


def test_what_a_gate_allows_for_is_a_warning_and_comes_after_the_errors():
    report = passing(
        passed=False,
        gates=[gate("efficacy", 19, 20, 0.95), gate("kept", 0, 1, 1.0)],
        entries=[row(line=3, outcome="not_fixed"), row(line=4, outcome="broken")],
    )
    assert [(finding.location.line, finding.severity) for finding in findings(report)[1:]] == [
        (4, "error"),
        (3, "warning"),
    ]


def test_tests_that_count_against_no_gate_are_not_findings():
    entries = [row(section="test", outcome="still_wrong"), row(section="test", outcome="broken", held_out=False)]
    assert findings(passing(entries=entries, flips=failing().flips)) == []


@pytest.mark.parametrize(
    ("share", "limit", "shown"),
    [
        (1.0, 1.0, "100%"),
        (0.0, 0.05, "0%"),
        (0.04237, 0.05, "4.2%"),
        (0.9999, 0.95, "99.99%"),
        (0.05003, 0.05, "5.003%"),
        (0.0001, 0.05, "0.01%"),
        (-1e-12, 0.01, "0%"),
        (120.0, 0.01, "12,000%"),
        (float("inf"), 0.01, "inf%"),
    ],
)
def test_rounding_never_hides_a_miss(share, limit, shown):
    assert percent(share, limit) == shown


def test_layers_are_written_in_runs():
    assert layer_list([2, 4, 5, 6]) == "2, 4..6"
