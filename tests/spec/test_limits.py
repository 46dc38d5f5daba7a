"""Past a limit the refusal is quick and clear, and a spec reaches no further than it is let."""

import json
import os
import subprocess
import sys

import pytest

import cskspec
from cskspec.errors import Location, SpecError
from cskspec.report.terminal import print_diagnostics
from cskspec.spec import load_spec, read_statements
from cskspec.spec.limits import MAX_ERRORS, MAX_FILE_BYTES, MAX_ITEMS, MAX_SPEC_BYTES

HEAD = "model: m\nfix: [{statement: Ice is cold, label: true}]\n"
MANY = range(3 * MAX_ERRORS)
CAPPED = """
import resource, sys, cskspec
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
print(*(cskspec.check(spec).diagnostics[-1].code for spec in sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("module", "name", "content"),
    [
        ("tables", "a.csv", "statement,label\n" + "a,1\n" * 4),
        ("limits", "a.jsonl", "{}\n" * 4),
        ("tables", "a.json", "[{}, {}, {}, {}]"),
        ("yaml_reader", "a.yaml", "keep: [a, a, a, a]"),
        ("limits", "a.csk", 'keep "a"\n' * 4),
        ("reader", "a.yaml", "model: m\nfix: [a, b]\nkeep: [c, d]"),
        ("reader", "a.yaml", "model: m\nfix: [{prompt: a, answer: b, also: [c, d, e]}]"),
    ],
)
def test_too_many_entries_are_refused(write, monkeypatch, module, name, content):
    monkeypatch.setattr(f"cskspec.spec.{module}.MAX_ENTRIES", 3)
    with pytest.raises(SpecError, match="too-large"):
        (load_spec if name.endswith(("yaml", "csk")) else read_statements)(write(name, content))


@pytest.mark.parametrize(
    ("read", "name", "limit"), [(load_spec, "a.yaml", MAX_SPEC_BYTES), (read_statements, "a.csv", MAX_FILE_BYTES)]
)
def test_an_outsize_file_is_refused_unread(write, read, name, limit):
    os.truncate(write(name, ""), limit + 1)
    with pytest.raises(SpecError, match="too-large"):
        read(name)


def test_a_file_counts_each_time_that_it_is_named(write, errors, monkeypatch):
    monkeypatch.setattr("cskspec.spec.reader.MAX_DATA_BYTES", 30)
    write("a.csv", "statement\nb\n")
    [error] = errors(HEAD + "keep:\n" + "  - {file: a.csv, first: 1}\n" * 9)
    assert (error.code, error.location.line) == ("too-large", 6)


@pytest.mark.parametrize(("key", "item"), [("also", "a"), ("choices", "a"), ("messages", "{role: user, content: a}")])
def test_a_list_has_a_limit(errors, key, item):
    [error] = errors(f"{HEAD}keep: [{{prompt: b, {key}: [{f'{item}, ' * (MAX_ITEMS + 1)}]}}]")
    assert (error.code, error.message) == ("too-large", f"`{key}` has more than 1,000 items")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("spec.csk", "fix x\n" * len(MANY)),
        ("spec.yaml", HEAD + "edit:\n" + "".join(f"  k{n}: 1\n" for n in MANY)),
        ("spec.yaml", "model: m\nfix:\n" + "  - a\n" * len(MANY)),
        ("a.csv", "statement,label\n" + "a,maybe\n" * len(MANY)),
        ("a.csv", "statement,label\n" + "a,b,c\n" * len(MANY)),
        ("a.csv", "statement,label\na,0\n" + "a,1\n" * len(MANY)),
        ("a.jsonl", '{"statement": "a", "label": 1}\n' + "{\n" * len(MANY)),
    ],
    ids=range(7),
)
def test_a_flood_of_errors_ends_the_reading(write, name, content):
    write("spec.yaml", "model: m\nfix: [{file: %s}]" % name)  # noqa: UP031
    write(name, content)
    *shown, last = cskspec.check(name if name.startswith("spec") else "spec.yaml").diagnostics
    assert (len(shown), last.code, last.location.line) == (MAX_ERRORS, "too-many-errors", shown[-1].location.line + 1)


def test_warnings_and_skipped_rows_are_no_flood(write, program):
    write("a.csv", "statement,label\n" + "a,maybe\n" * len(MANY))
    result = program(HEAD + "keep:\n  - {file: a.csv, skip_bad_rows: true}\n" + "  - a #4\n" * len(MANY))
    assert (len(result.warnings), result.columns[0].skipped) == (len(MANY) + 1, len(MANY))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap on memory")
def test_small_files_that_would_cost_much_are_refused_under_a_cap(write):
    record = {"requested_rewrite": {"prompt": "{}" * 10**5, "subject": "a" * 10**5, "target_new": "b"}}
    write("slots.json", json.dumps([record]))
    write("cell.csv", "statement\n" + "a" * 10**6)
    specs = {
        "aliases.yaml": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
        "slots.yaml": HEAD + "keep: [{file: slots.json}]",
        "cell.yaml": HEAD + "keep: [{file: cell.csv}]",
        "digits.yaml": HEAD + f"require: {{kept: {'1' * 10**5}x}}",
        "line.csk": "edit layers = [" + "1," * 10**6,
    }
    paths = [write(name, text) for name, text in specs.items()]
    codes = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True).split()
    assert codes == ["too-large", "too-large", "too-large", "bad-limit", "syntax"]


@pytest.fixture
def checkout(write, tmp_path, monkeypatch):
    """A folder that CSKSPEC_ROOT names, with private files beside it and in its .git."""
    monkeypatch.setenv("CSKSPEC_ROOT", "checkout")
    write("checkout/own.csv", "statement\nFire is hot\n")
    for name in ("private.csv", "checkout/.git/config.csv"):
        write(name, "hunter2\n")
    for name in ("link.csv", "link.csk"):
        (tmp_path / "checkout" / name).symlink_to("../private.csv")
    (tmp_path / "checkout/up").symlink_to("..")
    return tmp_path / "checkout"


@pytest.mark.parametrize(
    "path", ["../private.csv", "{parent}/private.csv", "link.csv", "up/private.csv", ".git/config.csv", "../absent.csv"]
)
@pytest.mark.parametrize(
    "line", ["keep: [{file: %s}]", "edit: {statistics_text: %s}", "edit: {method: mend, editor: %s}", "base: %s"]
)
def test_no_file_outside_the_root_is_read(checkout, write, line, path):
    spec = write("checkout/spec.yaml", HEAD + line % path.format(parent=checkout.parent))
    [error] = cskspec.check(spec).diagnostics
    assert (error.code, error.location[:2]) == ("outside-root", (str(spec), 3))


def test_a_spec_that_is_a_link_out_of_the_root_is_not_quoted(checkout, capsys, monkeypatch):
    def printed():
        print_diagnostics(cskspec.check("checkout/link.csk").diagnostics)
        return "".join(capsys.readouterr())

    confined = printed()
    monkeypatch.delenv("CSKSPEC_ROOT")
    assert "outside-root" in confined and "hunter2" not in confined and "hunter2" in printed()


def test_paths_may_wander_within_the_root(checkout, write):
    assert cskspec.check(write("checkout/specs/a.yaml", HEAD + "keep: [{file: ../up/checkout/own.csv}]")).passed


@pytest.mark.parametrize("name", ["~/a.csv", "$HOME/a.csv", "*.csv", "a\\0.csv", "loop.csv"])
def test_a_path_is_only_a_name(checkout, write, monkeypatch, name):
    monkeypatch.setenv("HOME", str(checkout))
    write("checkout/a.csv", "statement\nb\n")
    (checkout / "loop.csv").symlink_to("loop.csv")
    [error] = cskspec.check(write("checkout/spec.yaml", f'{HEAD}keep: [{{file: "{name}"}}]')).diagnostics
    assert (error.code, error.location) == ("file-not-found", Location("checkout/spec.yaml", 3, 15))


@pytest.mark.parametrize("text", ["${HOME}", "{{ 7 * 7 }}", "{statement.__class__}", "%(a)s", "$(id)", "{0!r}"])
def test_no_text_is_evaluated(program, text):
    entry = {"statement": text, "label": True, "template": text + "{statement}", "system": text}
    [read] = program(json.dumps({"model": "m", "fix": [entry]})).fix
    assert (read.text, read.framing.template, read.framing.turns[0].content) == (text, entry["template"], text)
