import pytest

from cskspec.spec import load_spec, resolve

DSL = r"""
version 1
model "m" with revision = "abc", dtype = bfloat16
task labels = {true = " Yes", false = " No"}, chat = auto
edit verb at layers {rule = earliest, within = 0..17} with seed = 3
edit learning_rate = 5e-1  # a comment

fix [C#]  [beats] [oil] is false
  also "Say \"#1\""
fix "A [spider] walks on"->"eight legs" or "8 legs" with token = subject, match = prefix
fix "Where?" choices "oven", "fridge" -> "fridge" with token = last
keep "Water is wet"
keep prompt "Water is"
test from "rows.csv" with columns = {statement = "Claim", label = null}
require relapse <= 2%
"""
YAML = """
model: {name: m, revision: abc, dtype: bfloat16}
task: {labels: {true: " Yes", false: " No"}, chat: auto}
fix:
  - {statement: "[C#] [beats] [oil]", label: no, also: 'Say "#1"'}
  - {prompt: "A [spider] walks on", answer: [eight legs, 8 legs], token: subject, match: prefix}
  - {prompt: "Where?", choices: [oven, fridge], answer: fridge, token: last}
keep: [Water is wet, {prompt: Water is}]
test: [{file: rows.csv, columns: {statement: Claim, label: null}}]
edit: {token: verb, layers: {rule: earliest, within: [0, 17]}, seed: 3, learning_rate: 0.5}
require: {relapse: 0.02}
"""


def test_both_syntaxes_give_one_spec_and_one_digest(write):
    write("rows.csv", "Claim\nIce is cold\n")
    dsl, yaml = load_spec(write("spec.csk", DSL)), load_spec(write("spec.yaml", YAML))
    assert dsl == yaml and resolve(dsl).digest == resolve(yaml).digest
    assert resolve(dsl).locate("edit", "layers")[1:] == (5, 21)


def test_every_wrong_line_is_reported_once(errors):
    found = errors(
        """\
        modle "m"
        fix Oil burns is false
          also "Oil is alight"
        fix "a long text" is maybe
        fix "a long text" with tokn = last
        fix "[a] [b] c" is true
        require efficacy <= 95%
        """,
        "spec.csk",
    )
    assert [(error.code, *error.location[1:]) for error in found] == [
        ("syntax", 1, 1),
        ("syntax", 2, 5),
        ("bad-value", 4, 22),
        ("unknown-key", 5, 24),
        ("bad-brackets", 6, 5),
        ("wrong-direction", 7, 18),
    ]
    assert found[0].hint == "Did you mean 'model'?"


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("\xa0", 1, "cannot start with"),
        ("editor", 1, "cannot start with 'editor'"),
        ('keep "open', 6, "not closed"),
        (r'keep "a\qb"', 8, "escape"),
        ('keep "some text" ->', 20, "expected quoted text; found the end of the line"),
        ('keep "some text" isnt true', 18, "found 'isnt'"),
        ("keep “curly”", 6, "quoted text"),
        ('also "x"', 1, "follows no entry"),
        ('model "again"', 1, "given twice; the first is on line 2"),
        ("edit verb with token = last", 16, "given twice"),
        ("edit layers = " + "[" * 5000, 1, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_line_says_where_and_why(errors, line, column, words):
    [error] = errors(f'fix "a" is true with token = last\nmodel "m"\n{line}', "spec.csk")
    assert error.location[1:] == (3, column) and words in error.message
