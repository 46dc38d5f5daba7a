import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cskspec.errors import SpecError

ROME = {
    "case_id": 7,
    "requested_rewrite": {
        "prompt": "The river {} flows through",
        "subject": "Ulm",
        "target_new": {"str": "Peru", "id": "Q2"},
        "target_true": {"str": "Chad", "id": "Q1"},
    },
    "paraphrase_prompts": ["Ulm waters", "Ulm crosses"],
    "neighborhood_prompts": ["The river Ara flows through"],
    "generation_prompts": ["Ulm is"],
}
FLAT = {
    "prompt": "The river Ulm flows through",
    "subject": "Ulm",
    "target_new": "Peru",
    "ground_truth": "Chad",
    "rephrase_prompt": "Ulm waters",
    "locality_prompt": "The river Ara flows through",
    "locality_ground_truth": "Chad",
}
ZSRE = {
    "subject": "Ulm",
    "src": "The river Ulm flows through",
    "pred": "Mali",
    "rephrase": "Ulm waters",
    "alt": "Peru",
    "answers": ["Chad", "Niger"],
    "loc": "nq question: who paints doors",
    "loc_ans": "painters",
}
KNOWEDIT = {
    "subject": "Ulm",
    "prompt": "The river Ulm flows through",
    "target_new": "Peru",
    "ground_truth": ["Chad"],
    "rephrase": "Ulm waters",
    "locality": {"Relation_Specificity": [{"prompt": "Ulm rises in", "ground_truth": [["a bog", "bog"], ["a fen"]]}]},
    "portability": {
        "Reasoning": [{"prompt": "Ulm's capital is", "ground_truth": "Lima"}],
        "Subject_Aliasing": [{"prompt": "Old Ulm flows through", "ground_truth": ["Peru"]}],
    },
}
EFFICACY = ("efficacy", "The river Ulm flows through", "Peru", "Chad")
PARAPHRASE = ("generalisation", "Ulm waters", "Peru", "Chad")
NEIGHBOUR = ("specificity", "The river Ara flows through", "Chad", "Peru")


@pytest.fixture
def spec(write):
    def text(records, options="", rest=""):
        write("edits.json", "[\n" + ",\n".join(map(json.dumps, records)) + "\n]")  # record 0 is on line 2
        return f"model: m\nfix: [{{file: edits.json, {options}}}]\n{rest}"

    return text


def probes(program):
    return [(entry.probe, entry.text, *entry.answers, entry.rival) for entry in program.test]


@pytest.mark.parametrize(
    ("record", "others"),
    [
        (ROME, [("generalisation", "Ulm crosses", "Peru", "Chad"), NEIGHBOUR]),
        (FLAT, [NEIGHBOUR]),
        (ZSRE, [("specificity", "nq question: who paints doors", "painters", None)]),
        (
            KNOWEDIT,
            [
                ("specificity", "Ulm rises in", "a bog", None),
                ("portability", "Ulm's capital is", "Lima", None),
                ("portability", "Old Ulm flows through", "Peru", None),
            ],
        ),
    ],
)
def test_a_record_gives_one_edit_and_probes_that_the_digest_ignores(program, spec, record, others):
    found = program(spec([record]))
    assert probes(found) == [EFFICACY, PARAPHRASE, *others]
    assert [entry.text for entry in found.test if not entry.held_out] == [found.fix[0].text]
    assert not found.warnings
    assert found.digest == program("model: m\nfix: [{prompt: 'The river [Ulm] flows through', answer: Peru}]").digest


def test_under_test_a_file_gives_only_its_probes(program, spec):
    spec([FLAT])
    found = program("model: m\nfix: [{prompt: a, answer: b}]\ntest: [{file: edits.json}]")
    assert (len(found.fix), probes(found)) == (1, [EFFICACY, PARAPHRASE, NEIGHBOUR])


def test_columns_can_teach_the_true_answers_instead(program, spec):
    found = program(spec([ZSRE], "columns: {answer: answers}"))
    assert found.fix[0].answers == ("Chad", "Niger")
    assert probes(found)[1] == ("generalisation", "Ulm waters", "Chad", None)


UNTIDY = [ZSRE, ZSRE | {"src": "Ulm ends in", "alt": ""}, ZSRE | {"alt": "Togo"}, ZSRE | {"src": "Ulm starts in"}]


def test_empty_and_conflicting_records_are_located_errors(errors, spec):
    found = errors(spec(UNTIDY))
    assert [(error.code, error.location.line) for error in found] == [("missing-answer", 3), ("conflict", 4)]
    assert all("skip_bad_rows" in error.hint for error in found)


def test_skipped_records_are_counted_and_take_their_probes_with_them(program, spec):
    found = program(spec(UNTIDY, "skip_bad_rows: true"))
    [warning] = found.warnings
    assert (warning.code, warning.location.line, found.columns[0].skipped) == ("rows-skipped", 3, 2)
    assert warning.message.startswith("2 entries")
    tidy = program(spec([UNTIDY[0], UNTIDY[3]]))
    assert (found.digest, probes(found)) == (tidy.digest, probes(tidy))


def test_neither_a_bad_probe_nor_a_contrary_test_costs_an_edit(program, errors, spec, write):
    whole = program(spec([ZSRE]))
    assert [error.code for error in errors(spec([ZSRE | {"loc_ans": ""}]))] == ["bad-probe"]
    write("tests.csv", "prompt,answer\nThe river Ulm flows through,Togo\n")
    found = program(
        spec([ZSRE | {"loc_ans": ""}], "skip_bad_rows: yes", "test: [{file: tests.csv, skip_bad_rows: yes}]")
    )
    assert (found.digest, probes(found)) == (whole.digest, [EFFICACY, PARAPHRASE])
    assert [read.skipped for read in found.columns] == [1, 1]


def test_first_takes_records_before_any_is_skipped(program, errors, spec):
    assert len(program(spec(UNTIDY, "first: 1")).fix) == 1
    assert program(spec(UNTIDY, "first: 2, skip_bad_rows: true")).columns[0][-3:] == (1, 3, 1)
    assert [error.code for error in errors(spec(UNTIDY, "first: 0"))] == ["bad-value"]


def test_probes_count_toward_the_limit_on_entries(errors, spec, monkeypatch):
    monkeypatch.setattr("cskspec.spec.reader.MAX_ENTRIES", 3)
    assert [error.code for error in errors(spec([ROME], "skip_bad_rows: true"))] == ["too-large"]


keys = st.sampled_from(["prompt", "subject", "str", "ground_truth", "target_new"])
anything = st.recursive(
    st.sampled_from([None, True, 3, "", " ", "Ulm", "{}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_field_of_any_shape_gives_entries_or_a_located_error(program, spec, data):
    record = data.draw(st.sampled_from([ROME, FLAT, ZSRE, KNOWEDIT]))
    try:
        found = program(spec([record | {data.draw(st.sampled_from(list(record))): data.draw(anything)}]))
    except SpecError as error:
        assert all(problem.location for problem in error.diagnostics)
    else:
        assert found.fix and all(len(entry.answers) == 1 for entry in found.test)
