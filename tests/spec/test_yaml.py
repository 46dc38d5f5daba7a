import subprocess
import sys

import pytest

from cskspec.errors import Location
from cskspec.spec import LayerRule, load_spec
from cskspec.spec.limits import MAX_TEXT_LENGTH

HEAD = "model: m\nfix: [{statement: Ice is cold, label: true}]\n"


def test_every_mistake_is_reported_at_once_in_order(errors):
    found = errors(
        """\
        model: m
        fix:
          - {statement: a, label: true, paraphases: [b]}
          - {statement: Dogs bark, label: true, subject: wolf}
          - file: absent.csv
        edit: {layers: 3:8, seed: 1, seed: 2, method: refind}
        require: {efficasy: 95%}
        """
    )
    assert [(error.code, *error.location[1:]) for error in found] == [
        ("unknown-key", 3, 33),
        ("role-not-found", 4, 50),
        ("file-not-found", 5, 11),
        ("bad-layers", 6, 16),
        ("repeated-key", 6, 30),
        ("bad-value", 6, 47),
        ("unknown-key", 7, 11),
    ]
    assert [error.hint for error in found[-2:]] == ["Did you mean 'refined'?", "Did you mean 'efficacy'?"]


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("kepe: []", "keep"),
        ("keep: [{statement: a, paraphases: [b]}]", "also"),
        ("edit: {layers: {rule: earliest, windw: 3}}", "window"),
        ("task: {messages: [{role: user, content: a, rol: b}]}", "role"),
        ("keep: [{file: a.csv, colums: {}}]", "columns"),
    ],
)
def test_an_unknown_key_gets_the_nearest_valid_one(errors, line, nearest):
    assert [error.hint for error in errors(HEAD + line)] == [f"Did you mean {nearest!r}?"]


@pytest.mark.parametrize("text", ["3.10", "No", "12:30", "010", "2024-13-01", "null", "~", "5e-1", "30,000"])
def test_text_stays_as_typed(program, text):
    [entry] = program(f"model: m\nfix:\n  - prompt: {text}\n    answer: {text}\n").fix
    assert (entry.text, entry.answers) == (text, (text,))


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("learning_rate: 5e-1", 0.5),
        ("seed: 010", 10),
        ("layers: 4..6", (4, 5, 6)),
        ("layers: 4", (4,)),
        ("layers: [6, 4]", (4, 6)),
        ("layers: {rule: earliest, within: 0..17}", LayerRule(rule="earliest", within=(0, 17))),
    ],
)
def test_settings_are_read_by_their_type(program, setting, value):
    assert getattr(program(f"{HEAD}edit: {{{setting}}}").edit, setting.split(":")[0]) == value


@pytest.mark.parametrize(
    "setting",
    ["layers: [3:8]", "layers: 8..4", "layers: []", "layers: [1, 1]", "layers: -1", "seed: true", "learning_rate: nan"],
)
def test_nothing_is_read_as_another_value(errors, setting):
    [error] = errors(f"{HEAD}edit: {{{setting}}}")
    assert error.code in ("bad-layers", "bad-value") and error.location.line == 3


@pytest.mark.parametrize(
    ("answer", "warned"),
    [("Use ticket #4", True), ("[30,000]", True), ("Paris # a comment", False), ("'Use ticket #4'", False)],
)
def test_text_that_yaml_cut_gets_a_warning(program, answer, warned):
    result = program(f"model: m\nfix:\n  - prompt: é猫😀\n    answer: {answer}\n")
    assert [(warning.code, warning.location.line) for warning in result.warnings] == [("text-cut", 4)] * warned


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("keep:\n  - statement: [Soil] [absorbs] [oil]", "syntax"),
        ("keep: !!python/name:print", "syntax"),
        ("keep: &loop [*loop]", "syntax"),
        ("---\nmodel: m", "syntax"),
        ("keep: [\x07]", "syntax"),
        ("keep: " + "[" * 100, "too-large"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "too-large"),
        (f"keep: [{'a' * (MAX_TEXT_LENGTH + 1)}]", "too-large"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_or_outsize_yaml_is_refused(errors, text, code):
    [error] = errors(HEAD + text)
    assert error.code == code and error.location.line >= 3


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("edit:\n\tseed: 1", 4, "starts with '\\t'"),
        ("# é\n```", 4, "starts with '`'"),
        ("keep:\xa0[a]\nedit:", 3, "no-break space"),
        ("keep: [held-out.csv]", 3, "would be read as a statement"),
        ("test:\n  - statement:Ice is wet", 4, "would be read as a statement"),
    ],
)
def test_a_slip_in_typing_or_pasting_is_named(errors, text, line, words):
    error = errors(HEAD + text)[0]
    assert error.location.line == line and words in error.message


def test_a_label_of_no_is_false(program):
    assert program("model: m\nfix: [{statement: No, label: no}]").fix[0].label is False


def test_aliases_and_empty_sections_work(program):
    result = program(HEAD + "keep: [{prompt: a, system: &s Be brief}, {prompt: b, system: *s}]\ntest:\nedit:\n")
    assert [entry.framing.turns[0].content for entry in result.keep] == ["Be brief"] * 2


def test_an_empty_file_names_what_is_missing(errors):
    assert [(error.code, error.location) for error in errors("")] == [("missing-key", Location("spec.yaml"))] * 2


def test_a_spec_saved_on_windows_reads_the_same(write):
    windows = write("windows.yaml", HEAD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_spec(windows) == load_spec(write("plain.yaml", HEAD))


def test_loading_yaml_imports_nothing_heavy(write):
    write("spec.yaml", HEAD)
    code = "import sys, cskspec.spec as s; s.load_spec('spec.yaml'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "yaml" in modules and not {"torch", "transformers", "numpy", "lark"} & set(modules)
