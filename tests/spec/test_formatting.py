import re
from pathlib import Path

import pytest

from cskspec.errors import SpecError
from cskspec.spec import GATES, format_spec, load_spec, resolve, starter

MANUAL = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
UNTIDY = """\
# yaml-language-server: $schema=schema.json
model:    'm'     # the base


fix:   # wanted
-   {statement: '[Ice] [is] [cold]',   label: yes}

# a group
-   prompt: "Ticket #4 is"  # not cut
    system: |  # a header
        Be brief.
        # not a comment
    answer: No
-   {file: absent.csv}
keep:
#  - later
"""
TIDY = """\
# yaml-language-server: $schema=schema.json
model: m  # the base

fix:  # wanted
  - {statement: "[Ice] [is] [cold]", label: yes}

  # a group
  - prompt: "Ticket #4 is"  # not cut
    system: |  # a header
      Be brief.
      # not a comment
    answer: "No"
  - file: absent.csv
keep:
#  - later
"""
AS_DSL = r"""# yaml-language-server: $schema=schema.json
model "m"  # the base

# wanted
fix [Ice] [is] [cold] is yes

# a group
# not cut
fix "Ticket #4 is" -> "No" with system = "Be brief.\n# not a comment\n"  # a header
fix from "absent.csv"
#  - later
"""


def test_tidying_keeps_comments_and_needs_no_data_file(write):
    path = write("spec.yaml", UNTIDY)
    assert format_spec(path) == TIDY
    assert format_spec(path, "dsl") == AS_DSL


def test_the_dsl_keeps_its_order(write):
    text = 'model "m"\nfix "a" is true\nkeep "b"  # near a\n\nfix "c" -> "d"\n  also "e"\n'
    assert format_spec(write("spec.csk", text.replace(' "', '   "'))) == text


def test_a_comment_between_an_anchor_and_its_text_is_kept(write):
    tidy = format_spec(write("spec.yaml", "model: &name # why\n  m\nfix:\n  - *name # again\n"))
    assert tidy == "model: m  # why\nfix:\n  - m  # again\n"


@pytest.mark.parametrize(("line", "code"), [("answer: Use ticket #4", "text-cut"), ("anser: a", "unknown-key")])
def test_a_spec_that_may_be_misread_is_not_rewritten(write, line, code):
    with pytest.raises(SpecError, match=code):
        format_spec(write("spec.yaml", f"model: m\nfix:\n  - prompt: a\n    {line}\n"))


def test_the_starters_are_tidy_and_say_the_same(write):
    yaml, dsl = write("spec.yaml", starter("yaml")), write("spec.csk", starter("dsl"))
    assert load_spec(yaml) == load_spec(dsl) and not resolve(load_spec(yaml)).warnings
    assert (format_spec(yaml), format_spec(dsl)) == (starter("yaml"), starter("dsl"))


def test_the_manual_shows_one_spec_in_both_syntaxes(write):
    blocks = dict(reversed(re.findall(r"```(yaml|csk|csv)\n(.*?)```", MANUAL, re.DOTALL)))  # the first of each
    write("held-out.csv", blocks["csv"])
    assert load_spec(write("spec.yaml", blocks["yaml"])) == load_spec(write("spec.csk", blocks["csk"]))


def test_the_manual_lists_every_gate_with_its_default():
    for name, gate in GATES.items():
        if gate.default is not None:
            assert f"| `{name}` | {gate.direction.replace('_', ' ')} {gate.default * 100:g}% |" in MANUAL


def test_an_entry_that_loses_an_empty_key_is_tidy_at_once(write):
    tidy = format_spec(write("spec.yaml", "model: m\nfix:\n  - {prompt: a, answer: }\n"))
    assert format_spec(write("spec.yaml", tidy)) == tidy
