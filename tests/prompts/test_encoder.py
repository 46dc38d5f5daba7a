from dataclasses import replace

import pytest

from cskspec.errors import SpecError
from cskspec.prompts.case import End
from cskspec.spec.entry import Framing, Span, Turn
from tests.support import entry, loaded, statement
from tests.tiny import END_OF_TURN


def at(encoder, case, role):
    span = case.spans[role]
    return encoder.text(case.prompt[span.start : span.stop]).strip()


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("answer", ["south America", "30", "the river"])
def test_prompt_and_answer_are_the_tokens_of_the_joined_sentence(tiny, family, answer):
    model, encoder = loaded(tiny(family))
    (case,) = encoder.cases([entry("It lies in", answers=(answer,))])
    assert [*case.prompt, *case.answer[:-1]] == model.tokenizer.encode(f"It lies in {answer}")
    assert case.answer[-1] == (End.NUMBER if answer == "30" else End.WORD)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_no_space_is_put_before_an_answer_in_a_script_without_spaces(tiny, family):
    model, encoder = loaded(tiny(family))
    (case,) = encoder.cases([entry("猫吃", "猫", answers=("鱼",))])
    assert [*case.prompt, *case.answer] == model.tokenizer.encode("猫吃鱼")
    assert at(encoder, case, "subject") == "猫"


def test_one_bos_no_eos_and_roles_on_their_words(tiny):
    model, encoder = loaded(tiny("llama", add_eos=True))
    (case,) = encoder.cases([statement("zebras chase cats", True)])
    tokens = [*case.prompt, *case.answer]
    assert tokens[0] == model.tokenizer.bos_token_id and tokens.count(tokens[0]) == 1
    assert model.tokenizer.eos_token_id not in tokens
    assert [at(encoder, case, role) for role in case.spans] == ["zebras", "chase", "cats", ":"]


@pytest.mark.parametrize("text", ["The set {a, b} is", "Python writes {} for", "a[0] is", "{statement} is"])
def test_braces_and_brackets_stay_literal(gpt2, text):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry(text, kind="statement", framing=Framing("{0} Is it so? {statement}:"))])
    assert encoder.text(case.prompt) == f"{{0}} Is it so? {text}:"


def test_a_chat_has_its_date_pinned_and_its_roles_in_the_users_turn(tiny):
    model, encoder = loaded(tiny("llama", chat=True))
    framing = Framing(turns=(Turn("system", "milk is wet"),))
    (case,) = encoder.cases([entry("where is milk kept", "milk", answers=("fridge",), framing=framing)])
    assert "Today is 01 Jan 2025" in encoder.text(case.prompt)
    assert encoder.text(case.prompt[: case.spans["subject"].stop]).endswith("where is milk")
    assert case.prompt.count(model.tokenizer.bos_token_id) == 1
    assert case.answer[-1] == End.TURN
    assert model.tokenizer.convert_tokens_to_ids(END_OF_TURN) in encoder.stops


def test_a_chat_without_a_chat_template_is_one_error(gpt2):
    _, encoder = loaded(gpt2)
    with pytest.raises(SpecError) as raised:
        encoder.cases([entry(text, framing=Framing(chat=True)) for text in ("a", "b")])
    assert [problem.code for problem in raised.value.diagnostics] == ["no-chat-template"]


def test_every_entry_that_is_too_long_is_reported(gpt2):
    _, encoder = loaded(gpt2)
    with pytest.raises(SpecError) as raised:
        encoder.cases([entry("cat " * 300), entry("cat"), entry("dog " * 300)])
    assert [problem.code for problem in raised.value.diagnostics] == ["too-long"] * 2


def test_an_entry_falls_back_on_a_role_that_it_has_and_then_on_its_last_token(gpt2):
    _, encoder = loaded(gpt2)
    marked = entry("a spider walks on", roles={"subject": Span(2, 8)})
    cases = encoder.cases([marked, entry("a spider walks on"), replace(marked, token="last")])
    assert [case.token_for("verb") for case in cases] == ["subject", "last", "last"]


@pytest.mark.parametrize("prompt", ["The price is $", "It has eight (", 'He said "'])
def test_no_space_follows_an_opening_sign(gpt2, prompt):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry(prompt, answers=("30",))])
    assert encoder.text([*case.prompt, *case.answer[:-1]]) == f"{prompt}30"


def test_a_tokenizer_that_was_saved_with_padding_and_truncation_gives_the_same_tokens(gpt2, tmp_path):
    model, encoder = loaded(gpt2)
    entries = [statement("cats eat fish", True), statement("big old dogs chase the cats", False)]
    expected = encoder.cases(entries)
    model.tokenizer.backend_tokenizer.enable_padding(direction="left", length=20)
    model.tokenizer.backend_tokenizer.enable_truncation(3)
    model.network.save_pretrained(tmp_path)
    model.tokenizer.save_pretrained(tmp_path)
    assert loaded(tmp_path)[1].cases(entries) == expected
