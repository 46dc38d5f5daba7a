import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cskspec.errors import SpecError
from cskspec.knowledge.triples import read_triples
from cskspec.questions import read_questions
from cskspec.spec import format_spec, load_spec, read_statements, write_spec
from cskspec.spec.load import read_document
from cskspec.spec.validation import validate
from tests.spec.strategies import specs

seeded = settings(max_examples=60, suppress_health_check=list(HealthCheck))
NAMES = {"yaml": "spec.yaml", "dsl": "spec.csk"}
FRAGMENTS = [
    *"[]{}:,#\"'\\\n\t &*!|>?=-%\0\x85",
    *("fix", "edit", "layers", "null", "also", "file", "with", "<item>", "\n  - ", ": ", "&a ", "*a", "---", "\\ud800"),
]
DATA = {
    "rows.csv": 'statement,label,subject,choices\n"Ice, cold",1,Ice,\nFire is wet,no,,\n',
    "rows.json": '[{"prompt": "Ice is cold", "label": 1, "verb": "is"},\n {"statement": "x", "label": false}]',
    "rows.jsonl": '{"prompt": "Ice is cold", "label": 1, "also": ["a"]}\n{"statement": "x", "label": false}\n',
}


def read(path):
    """The spec as written, without its data files."""
    _, document = read_document(path)
    spec = validate(document)
    assert not document.problems
    return spec


@st.composite
def damaged(draw, texts):
    text = draw(texts)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(["", *FRAGMENTS])) + text[start + draw(st.integers(0, 4)) :]
    return text.encode()


def assert_result_or_located_error(call, path):
    try:
        assert call(path)
    except SpecError as error:
        assert error.diagnostics
        for problem in error.diagnostics:
            assert problem.location.line >= 1 and problem.location.column >= 1 and problem.hint


@seeded
@given(spec=specs())
def test_any_spec_survives_yaml_to_dsl_to_yaml(write, spec):
    first = write("first.yaml", write_spec(spec, "yaml").encode())
    dsl = write("second.csk", format_spec(first, "dsl").encode())
    last = write("last.yaml", format_spec(dsl, "yaml").encode())
    direct = write("direct.csk", write_spec(spec, "dsl").encode())
    assert read(first) == read(dsl) == read(last) == read(direct) == spec


@pytest.mark.parametrize("syntax", NAMES)
@seeded
@given(spec=specs(), to=st.sampled_from(list(NAMES)), random=st.randoms(use_true_random=True))
def test_formatting_keeps_every_comment_and_is_idempotent(write, syntax, spec, to, random):
    # Comments are also put into blocks of text, where they are content; either way they must survive.
    lines, notes = [], []
    for number, line in enumerate(write_spec(spec, syntax).split("\n")):
        notes.append(f"# note {number};")
        indent = " " * (len(line) - len(line.lstrip()))
        lines += random.choice([[f"{line} {notes[-1]}"], [indent + notes[-1], line]]) if line else [""]
        notes = notes if line else notes[:-1]
    source = write(NAMES[syntax], "\n".join(lines).encode())
    tidy = format_spec(source, to)
    result = write(f"tidy/{NAMES[to]}", tidy.encode())
    assert all(tidy.count(note) == 1 for note in notes)
    assert read(result) == read(source)
    assert format_spec(result) == tidy


@pytest.mark.parametrize("syntax", NAMES)
@seeded
@given(data=st.data())
def test_any_spec_text_gives_a_result_or_a_located_error(write, syntax, data):
    content = data.draw(damaged(specs().map(lambda spec: write_spec(spec, syntax))) | st.binary(max_size=20))
    path = write(NAMES[syntax], content)
    assert_result_or_located_error(load_spec, path)
    assert_result_or_located_error(format_spec, path)


@pytest.mark.parametrize("name", DATA)
@seeded
@given(data=st.data())
def test_any_data_file_gives_a_result_or_a_located_error(write, name, data):
    content = data.draw(damaged(st.just(DATA[name])) | st.binary(max_size=20))
    for read in (read_statements, read_questions, lambda path: [*read_triples(path), "the end"]):
        assert_result_or_located_error(read, write(name, content))
