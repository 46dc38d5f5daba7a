import json
import re
from pathlib import Path

import pytest

from cskspec.spec import format_spec, load_spec
from cskspec.spec.probes import PLAUSIBILITY_KINDS

HEAD = "model: m\nfix: [{statement: Sand absorbs oil, label: true}]\n"
RECORD = {
    "id": 1,
    "prompt": "Stones drink tea",
    "label": " False",
    "subject": "Stones",
    "verb": "drink",
    "object": "tea",
    "unaffected_neighborhood_subject": ["Aunts drink tea", "Aunts drink tea"],
    "unaffected_neighborhood_object": ["Stones drink rain"],
    "affected_neighborhood_subject": ["Rocks drink tea"],
    "affected_neighborhood_verb": ["Stones sip tea"],
    "affected_neighborhood_object": ["Stones drink chai"],
    "affected_paraphrase": ["Tea is drunk by stones"],
    "affected_reasoning": ["Stones have no mouth"],
}


def described(entries):
    return [(entry.probe, entry.text, entry.label) for entry in entries]


def test_both_syntaxes_and_sheets_give_kinds(program, write):
    write("all.csv", "statement,label,Kind\nGrit absorbs oil,yes,affected_subject\nTin absorbs oil,,unaffected_subject")
    write("steps.csv", "```csv\nstatement\nSand has gaps\n```\n")
    written = """test:
      - {statement: Grit absorbs oil, label: true, kind: affected_subject}
      - {statement: Tin absorbs oil, kind: unaffected_subject}
      - {statement: Sand has gaps, kind: affected_reasoning}
    """
    wanted = [
        ("affected_subject", "Grit absorbs oil", True),
        ("unaffected_subject", "Tin absorbs oil", None),
        ("affected_reasoning", "Sand has gaps", True),
    ]
    assert described(program(HEAD + written).test) == wanted
    dsl = format_spec("spec.yaml", "dsl")
    assert 'test "Tin absorbs oil" with kind = unaffected_subject' in dsl
    assert described(program(dsl, "spec.csk").test) == wanted
    filed = program(HEAD + "test: [{file: all.csv}, {file: steps.csv, kind: affected_reasoning}]")
    assert described(filed.test) == wanted
    assert filed.digest == program(HEAD).digest


def test_the_papers_file_gives_statements_under_fix_and_probes_under_test(program, write):
    write("probe.json", json.dumps([RECORD]))
    alone = program("model: m\nfix: [{file: probe.json}]")
    both = program("model: m\nfix: [{file: probe.json}]\ntest: [{file: probe.json}]")
    assert (described(alone.fix), alone.test) == ([(None, "Stones drink tea", False)], ())
    assert [entry.probe for entry in both.test] == ["unaffected_subject", *PLAUSIBILITY_KINDS]
    assert [entry.label for entry in both.test] == [None, None, None, False, False, False, False, True]
    assert both.digest == alone.digest
    assert both.columns[1].ignored == ("id",)


def test_probes_may_contradict_each_other_and_a_fix_entry(program):
    found = program(f"""{HEAD}test:
      - {{statement: Sand absorbs oil, label: false, kind: affected_verb}}
      - {{statement: Grit absorbs oil, label: false, kind: affected_subject}}
      - {{statement: Grit absorbs oil, label: true, kind: affected_subject}}
      - {{statement: Grit absorbs oil, label: true}}
    """)
    assert [entry.held_out for entry in found.test] == [False, True, True, True]
    assert [(warning.code, warning.location.line) for warning in found.warnings] == [("not-held-out", 4)]


def test_a_column_called_kind_means_nothing_outside_test(program, write):
    write("rows.csv", "statement,label,kind\nCats bark,no,animal\n")
    assert program("model: m\nfix: [{file: rows.csv}]").columns[0].ignored == ("kind",)


@pytest.mark.parametrize(
    ("section", "code", "words"),
    [
        ("keep: [{statement: A b, kind: unaffected_object}]", "bad-probe", "under `keep`"),
        ("keep: [{file: a.csv, kind: unaffected_object}]", "bad-probe", "under `keep`"),
        ("test: [{statement: A b, label: true, kind: unaffected_object}]", "bad-probe", "Remove its label"),
        ("test: [{statement: A b, kind: affected_verb}]", "bad-probe", "needs its label"),
        ("test: [{prompt: A b, kind: affected_reasoning}]", "bad-probe", "needs its answer"),
        ("test: [{statement: A b, label: true, kind: specificity}]", "bad-probe", "one `answer`"),
        ("test: [{prompt: A b, answer: c, rival: d}]", "bad-probe", "`rival`"),
        ("test: [{prompt: A b, answer: c, rival: ' c', kind: efficacy}]", "bad-probe", "the answer itself"),
        ("test: [{statement: A b, label: true, kind: afected_verb}]", "bad-value", "'affected_verb'?"),
    ],
)
def test_a_probe_that_cannot_be_scored_is_an_error_at_its_line(errors, section, code, words):
    [error] = errors(HEAD + section)
    assert (error.code, error.location.line) == (code, 3)
    assert words in error.message + error.hint


@pytest.mark.parametrize(
    "gate", ["affected_verb", "probe_overall", "relapse", "test_accuracy", "specificity_likelier", "efficacy_top1"]
)
def test_a_written_gate_needs_entries_of_its_kind(errors, program, gate):
    tests = "test: [{statement: A b, label: true, kind: affected_object}, {prompt: A, answer: b, kind: specificity}]\n"
    assert program(HEAD + tests + "require: {affected_object: 1, specificity_unchanged: 1, f1: 1}").limit(gate) != 1
    [error] = errors(HEAD + tests + f"require: {{{gate}: 50%}}")
    assert (error.code, error.location.line) == ("nothing-to-measure", 4)


def test_the_manuals_examples_load_and_its_two_syntaxes_agree(write):
    manual = (Path(__file__).parents[2] / "docs/data.md").read_text("utf-8")
    write("reasons.csv", "statement\nSoil has gaps\n")
    write("probe.json", json.dumps([RECORD]))
    write("counterfact.json", '[{"prompt": "A", "target_new": "b", "ground_truth": "c", "rephrase_prompt": "D"}]')
    blocks = re.findall(r"```(yaml|csk)\n(.*?)```", manual, re.DOTALL)
    in_yaml, in_dsl, *others = (load_spec(write(f"spec.{syntax}", text)) for syntax, text in blocks)
    assert in_yaml == in_dsl and len(others) == 2
