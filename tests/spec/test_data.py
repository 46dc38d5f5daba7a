import pytest

from cskspec.errors import SpecError
from cskspec.spec import load_spec, read_statements

FIX = "model: m\nfix:\n  - file: {}\n"
KEEP = "model: m\nfix: [{{statement: x, label: true}}]\nkeep: [{{file: {}}}]\n"


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'statement,label\n"Ice, cold",true\nCafé is blue,false\n', [2, 3]),
        ("a.csv", "\ufeffStatement ;LABEL\r\nIce, cold;TRUE\r\n;\r\n\r\nCafé is blue;No\r\n", [2, 5]),
        ("a.csv", 'My claims, 2024\n\nid,prompt,label,\n1,"Ice, cold",1,"two\nlines"\n2,Café is blue,0.0,\n', [4, 6]),
        ("a.csv", 'sep=,\nstatement, label\n"Ice, cold", yes\nCafé is blue, no', [3, 4]),
        ("a.TSV", "label\tstatement\n1\tIce, cold\n0\tCafé is blue\n", [2, 3]),
        ("a.json", '[\n{"prompt": "Ice, cold",\n"label": 1},\n{"prompt": "Café is blue", "label": " False"}]', [2, 4]),
        ("a.jsonl", '{"statement": "Ice, cold", "label": true}\n\n{"statement": "Café is blue", "label": 0}', [1, 3]),
    ],
)
def test_files_as_people_save_them(write, name, content, lines):
    entries = read_statements(write(name, content.encode()))
    assert [(entry.text, entry.label) for entry in entries] == [("Ice, cold", True), ("Café is blue", False)]
    assert [entry.location.line for entry in entries] == lines


@pytest.mark.parametrize(
    ("name", "content", "code", "line"),
    [
        ("a.csv", "statement,label\na,1\nb,\n", "missing-label", 3),
        ("a.csv", "statement,label\na,1\nb,maybe\n", "bad-value", 3),
        ("a.csv", "statement,label\na,1\nb, c,1\n", "bad-row", 3),
        ("a.csv", 'statement,label\n"a,1\nb,1\n', "syntax", 2),
        ("a.csv", "statement,label\na,1\na,0\n", "conflict", 3),
        ("a.csv", "statement,label,Label\na,1,0\n", "repeated-column", 1),
        ("a.csv", "Claim,label\na,1\n", "missing-column", 1),
        ("a.csv", "statement,label,subject\na,1,b\n", "role-not-found", 2),
        ("a.csv", "statement,label\ncafé,1\n".encode("cp1252"), "not-utf8", 2),
        ("a.csv", "statement,label\na,1\n".encode("utf-16"), "not-utf8", 1),
        ("a.json", '[{"statement": "a", "label": 1},\n{"statement": }]', "syntax", 2),
        ("a.json", '[\n{"statement": "a", "label": 1, "label": 0}]', "syntax", 2),
        ("a.json", '[\n"a"]', "bad-row", 2),
        ("a.json", "[" * 5000, "syntax", 1),
        ("a.jsonl", '{"statement": "a", "label": 1}\n{oops\n', "syntax", 2),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_row_is_an_error_on_its_own_line(write, errors, name, content, code, line):
    write(name, content)
    assert [(error.code, *error.location[:2]) for error in errors(FIX.format(name))] == [(code, name, line)]


def test_columns_are_chosen_and_reported(write, program):
    write("specs/a.csv", "Claim,label,expected,Notes\nIce is cold,false,true,\n")
    result = program(FIX.format("a.csv\n    columns: {statement: claim, label: expected}"), "specs/spec.yaml")
    [columns] = result.columns
    assert result.fix[0].label is True and result.fix[0].location.file == columns.file
    assert (*columns[1:4], columns.rows) == ("fix", {"statement": "Claim", "label": "expected"}, ("label", "Notes"), 1)


def test_a_misspelt_column_gets_the_nearest_one(write, errors):
    write("a.csv", "statement,expected\na,1\n")
    [error] = errors(FIX.format("a.csv\n    columns: {label: expectd}"))
    assert (error.code, error.location.line, error.hint) == ("missing-column", 4, "Did you mean 'expected'?")


@pytest.mark.parametrize(
    ("content", "columns", "kind"),
    [
        ("prompt\nIce is cold\n", "{}", "completion"),
        ("prompt\nIce is cold\n", "{statement: prompt}", "statement"),
        ("prompt,label\nIce is cold,\n", "{}", "statement"),
        ("prompt,label\nIce is cold,1\n", "{label: null}", "statement"),
    ],
)
def test_the_kind_of_an_unlabelled_row(write, program, content, columns, kind):
    write("a.csv", content)
    [entry] = program(KEEP.format(f"a.csv, columns: {columns}")).keep
    assert (entry.kind, entry.label) == (kind, None)


def test_cells_are_literal_and_may_hold_lists(write, program):
    write("a.csv", 'prompt,choices,answer\na[0] is,x|y,y\nb is,,"[""c"", ""d|e""]"\nc is,,[1]\n')
    write("b.json", '[{"prompt": "Version", "answer": 3.10, "subject": null}]')
    entries = program(FIX.format("a.csv\n    token: last\n  - file: b.json")).fix
    assert [(entry.text, entry.choices, entry.answers, entry.token) for entry in entries] == [
        ("a[0] is", ("x", "y"), ("y",), "last"),
        ("b is", (), ("c", "d|e"), "last"),
        ("c is", (), ("[1]",), "last"),
        ("Version", (), ("3.10",), None),
    ]


def test_a_file_with_no_rows_is_a_warning(write, program):
    write("a.csv", "statement,label\n")
    assert [warning.code for warning in program(KEEP.format("a.csv")).warnings] == ["empty-file"]


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [("a.csv", "prompt,answer\na,b\n", "missing-label"), ("a.csv", "", "empty-file"), ("a.xlsx", "", "unknown-format")],
)
def test_training_data_must_be_labelled_statements(write, name, content, code):
    with pytest.raises(SpecError, match=code):
        read_statements(write(name, content))


@pytest.mark.parametrize(
    ("module", "name", "content"),
    [
        ("tables", "a.csv", "statement,label\n" + "a,1\n" * 4),
        ("tables", "a.jsonl", "{}\n" * 4),
        ("tables", "a.json", "[{}, {}, {}, {}]"),
        ("yaml_reader", "a.yaml", "keep: [a, a, a, a]"),
        ("dsl_reader", "a.csk", 'keep "a"\n' * 4),
        ("reader", "a.yaml", "model: m\nfix: [a, b]\nkeep: [c, d]"),
    ],
)
def test_too_many_entries_are_refused(write, monkeypatch, module, name, content):
    monkeypatch.setattr(f"cskspec.spec.{module}.MAX_ENTRIES", 3)
    with pytest.raises(SpecError, match="too-large"):
        (read_statements if module == "tables" else load_spec)(write(name, content))
