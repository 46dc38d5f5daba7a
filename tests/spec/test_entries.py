import unicodedata

import pytest

from cskspec.spec.entry import Framing, Turn


def spec(*fix, rest=""):
    return "model: m\nfix:\n" + "".join(f"  - {entry}\n" for entry in fix) + rest


def marked(entry):
    return {role: entry.text[start:end] for role, (start, end) in entry.roles.items()}


@pytest.mark.parametrize(
    ("written", "text", "roles"),
    [
        ("[Soil] [absorbs] [oil]", "Soil absorbs oil", {"subject": "Soil", "verb": "absorbs", "object": "oil"}),
        ("A [ spider ] walks", "A spider walks", {"subject": "spider"}),
        ("[Cats] [verb: eat] fish", "Cats eat fish", {"subject": "Cats", "verb": "eat"}),
        ("[猫]が魚を食べる", "猫が魚を食べる", {"subject": "猫"}),
        ("a[[0]] is [one]", "a[0] is one", {"subject": "one"}),
        ("The set {a, b} is {}", "The set {a, b} is {}", {}),
    ],
)
def test_brackets_mark_roles(program, written, text, roles):
    [entry] = program(spec(f'{{statement: "{written}", label: true}}')).fix
    assert (entry.text, marked(entry)) == (text, roles)


@pytest.mark.parametrize(
    "text", ["a[0] is", "[a] [b] c", "[a", "a]", "x [] y", "[verb: a] [verb: b]", "[a] [b] [c] [d]"]
)
def test_unclear_brackets_are_refused_with_the_way_to_write_a_literal_one(errors, text):
    [error] = errors(spec(f'{{prompt: "{text}", answer: x}}'))
    assert error.code == "bad-brackets" and "[[0]]" in error.hint


def test_brackets_are_literal_beside_a_role_field(program):
    [entry] = program(spec('{prompt: "a[0] is", subject: "a[0]", answer: x}')).fix
    assert (entry.text, marked(entry)) == ("a[0] is", {"subject": "a[0]"})


@pytest.mark.parametrize(
    ("text", "fields", "starts"),
    [
        ("The caterpillar saw a cat", "subject: cat", {"subject": 22}),
        ("the water dampens water", "object: water, subject: water", {"subject": 4, "object": 18}),
        ("the water dampens water", "verb: dampens, object: water", {"verb": 10, "object": 18}),
        ("water bottles hold water", "subject: water, object: water bottles", {"subject": 19, "object": 0}),
        ("It costs 5$", "object: $", {"object": 10}),
        ("Fish, cats eat", "subject: cats, verb: eat, object: Fish", {"subject": 6, "verb": 11, "object": 0}),
        ("猫が魚を食べる", "object: 魚", {"object": 2}),
        ("고양이는 잔다", "subject: 고양이", {"subject": 0}),
        ("Dogs bark", "subject: Dogs, verb: null, object: ''", {"subject": 0}),
    ],
)
def test_role_fields_match_whole_words(program, text, fields, starts):
    [entry] = program(spec(f'{{statement: "{text}", label: true, {fields}}}')).fix
    assert {role: span.start for role, span in entry.roles.items()} == starts


@pytest.mark.parametrize(("subject", "hint"), [("wolf", "Copy"), ("dogs", "'Dogs'"), ("Dog", "'Dogs'")])
def test_a_role_that_is_not_in_the_text_is_an_error(errors, subject, hint):
    [error] = errors(spec(f"{{statement: Dogs chase cats, label: true, subject: {subject}}}"))
    assert (error.code, error.location.line) == ("role-not-found", 3)
    assert repr(subject) in error.message and "Dogs chase cats" in error.message and hint in error.hint


def test_a_missing_role_matters_only_when_it_is_the_token_of_a_fix(program, errors):
    rest = "keep: [Water is wet]\nedit: {token: verb}"
    assert program(spec("{statement: Ice is hot, label: no, token: last}", rest=rest)).fix[0].token == "last"
    for entry in ("{statement: Ice is hot, label: no, subject: Ice, verb: null}", "{statement: 冰是热的, label: no}"):
        [error] = errors(spec(entry, rest=rest))
        assert error.code == "missing-role" and "token: last" in error.hint
    for findable in ("{statement: Ice is hot, label: no}", '{prompt: "A [spider] walks on", answer: eight legs}'):
        assert len(program(spec(findable, rest=rest)).fix) == 1


def test_spaces_between_prompt_and_answer_do_not_matter(program):
    forms = [
        f'{{prompt: "It lies in{end}", answer: "{start}South America"}}' for end in ("", " ") for start in ("", " ")
    ]
    [entry] = program(spec(*forms)).fix
    assert (entry.text, entry.answers) == ("It lies in", ("South America",))


def test_a_question_merges_its_repeated_choices_and_checks_its_answer(program, errors):
    [entry] = program(spec("{prompt: Where, choices: [oven, fridge, oven], answer: fridge}")).fix
    assert (entry.kind, entry.choices) == ("question", ("oven", "fridge"))
    [error] = errors(spec("{prompt: Where, choices: [oven, fridge], answer: frige}"))
    assert (error.code, error.hint) == ("not-a-choice", "Did you mean 'fridge'?")


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("{statement: a}", "missing-label"),
        ("{prompt: a}", "missing-answer"),
        ("{label: true}", "bad-entry"),
        ("{statement: a, prompt: b}", "bad-entry"),
        ("{statement: a, answer: b}", "bad-entry"),
        ("{prompt: a, choices: [b, b], answer: b}", "bad-entry"),
        ("{prompt: a, choices: [b, c], answer: [b, c]}", "bad-entry"),
        ("{prompt: a, answer: b, chat: false, system: c}", "bad-entry"),
        ("{statement: ' ', label: true}", "bad-value"),
        ("{statement: a, label: true, template: b}", "bad-template"),
        ("{statement: a, label: true, labels: {true: x, false: x}}", "bad-labels"),
    ],
)
def test_an_entry_must_make_sense(errors, entry, code):
    assert [error.code for error in errors(spec(entry))] == [code]


def test_wordings_inherit_from_their_entry(program):
    [entry] = program(spec('{prompt: Ice is, answer: [cold, icy], match: prefix, system: s, also: ["[Frost] is"]}')).fix
    [wording] = entry.also
    assert (wording.text, marked(wording)) == ("Frost is", {"subject": "Frost"})
    assert (wording.answers, wording.match, wording.framing) == (("cold", "icy"), "prefix", entry.framing)


def test_an_entry_overrides_the_task_key_by_key(program):
    first, second, third = program(
        spec(
            "{statement: a, label: true, template: 'Q: {statement}'}",
            "{prompt: b, answer: x, messages: [{role: user, content: Hi}]}",
            "{prompt: c, answer: x, system: '', chat: false}",
            rest="task: {system: Be brief, labels: {true: ' Y', false: ' N'}}",
        )
    ).fix
    assert first.framing == Framing("Q: {statement}", " Y", " N", "auto", (Turn("system", "Be brief"),))
    assert second.framing == Framing(turns=(Turn("system", "Be brief"), Turn("user", "Hi")))
    assert third.framing == Framing(chat=False)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{prompt: Fire is, answer: hot}", "  - {prompt: '[Fire] is ', answer: cold}"),
        ("{statement: Ice is hot, label: false}", "keep: [{statement: Ice is hot, label: true}]"),
        ("{statement: Ice is hot, label: false}", "test: [{statement: Ice is hot, label: true}]"),
        ("{statement: Ice is hot, label: false}", "  - {statement: Ice burns, label: true, also: [Ice is hot]}"),
        ("{prompt: Fire is, answer: [hot, warm]}", "keep: [{prompt: Fire is, answer: warm}]"),
    ],
)
def test_a_conflict_cites_both_lines(errors, first, second):
    [error] = errors(spec(first, rest=second))
    assert (error.code, error.location.line) == ("conflict", 4) and "spec.yaml:3:" in error.message


def test_the_same_prompt_under_another_system_prompt_is_no_conflict(program):
    assert len(program(spec("{prompt: Hi, answer: a}", "{prompt: Hi, answer: b, system: Be odd}")).fix) == 2


def test_repeats_are_merged(program):
    first, second = (
        "{statement: Ice is cold, label: 1, also: [a]}",
        "{statement: '[Ice] is cold', label: 1, also: [a, b]}",
    )
    result = program(spec(first, second, rest="keep: [{statement: Ice is cold, label: true}, x, x]"))
    [entry] = result.fix
    assert marked(entry) == {"subject": "Ice"} and [wording.text for wording in entry.also] == ["a", "b"]
    assert [kept.text for kept in result.keep] == ["x"] and not result.warnings


def test_a_fix_wins_over_an_unlabelled_keep_with_a_warning(program):
    result = program(spec("{statement: a, label: true}", rest="keep: [a]"))
    assert not result.keep and [warning.code for warning in result.warnings] == ["keep-overridden"]


def test_a_test_that_the_solver_sees_is_not_held_out(program):
    result = program(spec("{statement: a, label: true, also: [b]}", rest="keep: [c]\ntest: [a, b, c, d]"))
    assert [entry.held_out for entry in result.test] == [False, False, False, True]
    assert [warning.code for warning in result.warnings] == ["not-held-out"]


def test_a_pasted_no_break_space_gets_one_warning(program):
    [warning] = program(spec("{statement: Ice\xa0is cold, label: true}", "{prompt: a, answer: b\xa0c}")).warnings
    assert (warning.code, warning.location.line) == ("invisible-character", 3) and "U+00A0" in warning.hint


@pytest.mark.parametrize("character", ["\\e", "\\0", "\\u202e", "\\ufffd"])
@pytest.mark.parametrize("fields", ['also: ["a%sb"]', 'choices: [x, "a%sb"]'])
def test_so_does_a_control_or_damaged_character_anywhere_in_an_entry(program, fields, character):
    [warning] = program(spec(f"{{prompt: p, answer: x, {fields % character}}}")).warnings
    assert warning.code == "invisible-character"


def test_accents_that_were_saved_apart_are_joined_and_nothing_else_is_respelled(program):
    text = spec("{prompt: Café が 한, subject: Café, answer: né, choices: [né, ü], system: é, also: [Zoë]}")
    assert program(unicodedata.normalize("NFD", text)).digest == program(text).digest
    typed = "\u09df x\u00b2"  # NFC would split the first, and NFKC flatten the second
    assert program(spec(f"{{statement: {typed}, label: true}}")).fix[0].text == typed
