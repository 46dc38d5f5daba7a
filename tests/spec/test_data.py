import pytest

from cskspec.errors import SpecError
from cskspec.spec import read_statements

FIX = "model: m\nfix:\n  - file: {}\n"
KEEP = "model: m\nfix: [{{statement: x, label: true}}]\nkeep: [{{file: {}}}]\n"


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'statement,label\n"Ice, cold",true\nCafé is blue,false\n', [2, 3]),
        ("a.csv", "\ufeffStatement ;LABEL\r\nIce, cold;TRUE\r\n;\r\n\r\nCafé is blue;No\r\n", [2, 5]),
        ("a.csv", 'My claims, 2024\n\nid,prompt,label,\n1,"Ice, cold",1,"two\nlines"\n2,Café is blue,0.0,\n', [4, 6]),
        ("a.csv", 'sep=,\nstatement, label\n"Ice, cold", yes\nCafé is blue, no', [3, 4]),
        ("a.csv", 'statement,label\r"Ice, cold",T\r\ufeffstatement,label\rCafe\u0301 is blue,F\r', [2, 4]),
        ("a.csv", "```\n| statement | label |\n|:---|---|\n| Ice, cold | 1 |\n| Café is blue | 0 |\n```", [4, 5]),
        (
            "a.json",
            '{\n "prompt": "Ice, cold", "label": 1\n}\n{\n "prompt": "Caf\\u00e9 is blue", "label": 0\n}',
            [1, 4],
        ),
        ("a.jsonl", '{"prompt": "Ice, cold", "label": 1}\n\ufeff{"prompt": "Cafe\\u0301 is blue", "label": 0}', [1, 2]),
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
        ("a.csv", "statement,label\na,1\n".encode("utf-16-le"), "not-utf8", 1),
        ("a.csv", "prompt,answer\na,\"['b', 'c']\"\n", "bad-value", 2),
        ("a.json", '{\n "data": [\n  {"statement": "a", "label": 1}\n ]\n}', "missing-column", 1),
        ("a.json", '```json\n[\n{"statement": "a", "label": 1}\n]\n```', "syntax", 1),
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


@pytest.mark.parametrize("cell", ["a | it's", '"[""a"", ""it\'s""]"', '"[\'a\', ""it\'s""]"', "['a' 'it\\'s']"])
def test_lists_are_read_as_people_and_data_frames_write_them(write, program, cell):
    write("a.csv", f"prompt,choices,answer,also,token\nb,{cell},a,{cell},Last \n")
    [entry] = program(FIX.format("a.csv")).fix
    assert (entry.choices, [each.text for each in entry.also], entry.token) == (("a", "it's"), ["a", "it's"], "last")


def test_a_tsv_of_one_column_may_hold_commas(write, program):
    write("a.tsv", "statement\nIce, cold\n")
    assert [entry.text for entry in program(KEEP.format("a.tsv")).keep] == ["Ice, cold"]


def test_only_a_row_of_furniture_is_passed_over(write, program):
    write("a.csv", "prompt,answer\n```,python\n---,rule\nprompt,text\nprompt,answer\n")
    assert [entry.answers for entry in program(FIX.format("a.csv")).fix] == [("python",), ("rule",), ("text",)]
