import io
import re
from pathlib import Path

import pytest

from cskspec import progress
from cskspec.errors import Diagnostic, Location
from cskspec.report.terminal import print_diagnostics, print_verdict, progress_bars
from cskspec.report.wording import printable
from tests.report.samples import AWKWARD, SPEC, empty, failing, passing, row


@pytest.fixture(autouse=True)
def plain_terminal_beside_the_spec(tmp_path, monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_text(SPEC)


def printed(location, message="is wrong"):
    output = io.StringIO()
    print_diagnostics([Diagnostic("some-code", message, "Mend it.", location)], output)
    return output.getvalue().splitlines()


def test_a_diagnostic_shows_its_line_and_hint():
    assert printed(Location("spec.yaml", 6, 16)) == [
        "spec.yaml:6:16: some-code is wrong",
        "     6 |   - statement: Water extinguishes fire",
        "       |                ^",
        "  hint: Mend it.",
        "",
    ]


@pytest.mark.parametrize("location", [None, Location("gone.yaml"), Location("."), Location("spec.yaml", 99)])
def test_with_no_line_to_show_there_is_still_a_hint(location):
    assert printed(location)[1] == "  hint: Mend it."


def test_the_caret_allows_for_wide_characters_tabs_and_a_byte_order_mark():
    Path("data.tsv").write_bytes("\ufeff猫\tmaybe\r\n".encode())
    assert printed(Location("data.tsv", 1, 3))[1:3] == ["     1 | 猫 maybe", "       |    ^"]


def test_a_long_line_is_shown_around_the_column():
    Path("data.json").write_text("a" * 5000 + "X" + "b" * 5000)
    _, line, caret, *_ = printed(Location("data.json", 1, 5001))
    assert line.index("X") == caret.index("^")
    assert len(line) < 150


def test_users_text_is_neither_obeyed_nor_wrapped():
    message = AWKWARD * 5
    assert printed(None, message)[0] == f"some-code {printable(message)}"
    assert "\\u001b[2J\\n" in printable(message)


def test_no_line_is_a_command_to_a_ci_runner():
    Path(" ::error::a.csv").write_text("###[error]b ##vso[task.complete]c")
    lines = printed(Location(" ::error::a.csv"), "##[stop-commands]d")
    assert [line for line in lines if re.search(r"^\s*::|##\w*\[", line)] == []
    assert lines[0].startswith(" \\u003a:error::a.csv") and "task.complete" in lines[1]


def test_an_ascii_stream_gets_escapes():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    print_diagnostics([Diagnostic("some-code", "café", "Mend it.")], stream)
    assert stream.buffer.getvalue().startswith(b"some-code caf\\xe9")


def test_a_failed_verdict_shows_gates_lines_advice_and_files(capsys):
    print_verdict(failing(), Path("out"))
    output = capsys.readouterr().out
    assert output.startswith("Failed. Fixed 1 of 2 mistakes. 2 gates failed: efficacy, spillover.\n")
    assert re.search(r"failed +efficacy +50% +1 of 2 +at least 100%", output)
    assert re.search(r"relapse +not measured", output)
    for words in ("4 |   - {statement: Soil", "Edit Soil absorbs oil at", str(Path("out/patch.failed.lock"))):
        assert words in output


def test_the_verdict_stays_short(capsys):
    print_verdict(failing(entries=[row(outcome="not_fixed")] * 500), Path("out"))
    output = capsys.readouterr().out
    assert "... and 498 more failures" in output
    assert len(output.splitlines()) < 45


@pytest.mark.parametrize("report", [passing(), empty()])
def test_with_no_folder_no_written_files_are_named(report, capsys):
    print_verdict(report)
    output = capsys.readouterr().out
    assert output.startswith("Passed.")
    assert "report.html" not in output


def test_a_log_gets_one_line_for_each_finished_outermost_task(capsys):
    with progress_bars():
        with progress.track("Tracing [bold]", 2), progress.track("Batch", 1) as advance:
            advance(1)
        with pytest.raises(KeyboardInterrupt), progress.track("Interrupted", 1):
            raise KeyboardInterrupt
        with progress.track("Solving", 0):
            pass
    captured = capsys.readouterr()
    assert re.fullmatch(r"Tracing \[bold\] \(\d+\.\d s\)\nSolving \(\d+\.\d s\)\n", captured.err)
    assert captured.out == ""


def test_a_terminal_gets_nested_bars(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal)
    with progress_bars(), progress.track("Tracing", 2) as advance:
        advance(1)
        with progress.track("Batch [/]", 1):
            pass
    assert "50%" in terminal.getvalue()
    assert "  Batch [/]" in terminal.getvalue()
