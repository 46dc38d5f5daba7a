import gzip
import json

import pytest

from cskspec.errors import SpecError
from cskspec.questions import read_questions
from cskspec.spec.entry import Framing, Span
from cskspec.spec.lowering import lower

STEM = "Where are Eggs kept?"
NESTED = {
    "answerKey": "B",
    "question": {
        "stem": STEM,
        "question_concept": "egg",
        "choices": [
            {"label": label, "text": text} for label, text in zip("ABC", ["oven", "fridge", "oven"], strict=True)
        ],
    },
}
FLAT = {
    "question": STEM,
    "question_concept": "egg",
    "choices": {"label": ["A", "B"], "text": ["oven", "fridge"]},
    "answerKey": "B",
}
OURS = {"prompt": STEM, "choices": ["oven", "fridge"], "answer": "fridge", "concept": "egg"}


def read(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_questions(folder / name)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.jsonl", json.dumps(NESTED), 1),
        ("a.jsonl.gz", "\n" + json.dumps(NESTED), 2),
        ("a.jsonl", json.dumps(FLAT), 1),
        ("a.json", json.dumps([OURS]), 1),
        ("a.csv", f"\ufeffQuiz\r\nQuestion;Choices;Answer;Concept\r\n{STEM};oven | fridge;fridge;egg\r\n", 3),
    ],
)
def test_each_format_gives_the_same_question(tmp_path, name, text, line):
    [question] = read(tmp_path, name, text)
    assert (question.text, question.choices, question.answer, question.concept) == (STEM, ("oven", "fridge"), 1, "egg")
    assert question.location[:2] == (str(tmp_path / name), line)
    item = question.to_item()
    assert (item.prompt, item.subject, item.answer) == (STEM, "Eggs", ("fridge",))


def test_ids_survive_reordering_and_repeats_are_merged(tmp_path):
    before = read(tmp_path, "a.csv", "prompt,choices,answer\nOne?,a|b,a\nTwo?,a|b,a\n")
    after = read(tmp_path, "b.csv", "prompt,choices,answer\nTwo?,b|a,a\nOne?,a|b,a\nTwo?,a|b,a\n")
    assert [each.id for each in after] == [before[1].id, before[0].id]


def test_statements_keep_their_roles(tmp_path):
    [statement] = read(tmp_path, "a.csv", "prompt,label,subject,verb,object\nOil quenches fire,0,Oil,quenches,fire\n")
    assert (statement.kind, statement.answers, statement.concept) == ("statement", ("false",), "Oil")
    item = statement.to_item()
    assert (item.label, item.subject, item.verb, item.object) == (False, "Oil", "quenches", "fire")


@pytest.mark.parametrize("subject", [None, Span(0, 4)])
def test_brackets_stay_text_in_a_spec(tmp_path, subject):
    [statement] = read(tmp_path, "a.csv", "statement,label,template\nList a [0] is first,yes,Q: {statement}\n")
    entry = lower(statement.to_item(subject), "fix", Framing(), lambda *_: statement.location)
    assert (entry.text, entry.roles.get("subject")) == (statement.text, subject)
    assert entry.framing.template == "Q: {statement}"


def test_an_edit_keeps_what_still_applies(tmp_path):
    [question] = read(tmp_path, "a.json", json.dumps([OURS]))
    assert question.edited(STEM) == question
    edited = question.edited("Where is an egg laid?", ["oven", "nest"])
    assert (edited.answers, edited.to_item().subject) == (("nest",), "egg")
    assert question.edited("Where is milk kept?").concept is None
    with pytest.raises(SpecError, match="missing-answer"):
        question.edited(STEM, ["a", "b", "c"])


def test_every_bad_row_is_reported_in_the_users_file(tmp_path):
    rows = [
        FLAT | {"answerKey": "Z"},
        FLAT | {"answerKey": ""},
        FLAT | {"choices": None, "answer": "fridge"},
        FLAT | {"question_concept": ["egg"]},
        FLAT | {"question": "x" * 10_001},
    ]
    with pytest.raises(SpecError) as caught:
        read(tmp_path, "a.jsonl.gz", "\n".join([*map(json.dumps, rows), "{"]))
    codes = ["not-a-choice", "missing-answer", "bad-entry", "bad-value", "too-large", "syntax"]
    assert [(each.location.line, each.code) for each in caught.value.diagnostics] == list(enumerate(codes, 1))
    assert {each.location.file for each in caught.value.diagnostics} == {str(tmp_path / "a.jsonl.gz")}


@pytest.mark.parametrize(("text", "code"), [("", "empty-file"), ("a,b\n1,2\n", "missing-column")])
def test_a_file_with_no_questions_is_refused(tmp_path, text, code):
    with pytest.raises(SpecError, match=code):
        read(tmp_path, "a.csv", text)
