"""Right and wrong, on a tiny model that was taught a few sentences."""

import pytest
import torch

from cskspec.engine.runner import Runner
from cskspec.errors import SpecError
from cskspec.score.judge import Judge
from cskspec.solve.training import train
from cskspec.spec.entry import Framing
from tests.support import entry, loaded, statement

TAUGHT = {
    "the city is": "new York today.",
    "the price is": "30,000 now",
    "it has": "eight legs.",
    "we count": "30. Then",
}


@pytest.fixture(scope="module")
def taught(gpt2):
    model, encoder = loaded(gpt2)
    cases = encoder.cases([entry(prompt, answers=(answer,), match="prefix") for prompt, answer in TAUGHT.items()])
    blocks = model.network.get_submodule(model.family.blocks).requires_grad_(True)
    runner = Runner(model.network, model.family, model.network.dtype, trainable=True)
    train(runner, list(blocks.parameters()), encoder, cases, epochs=120, rate=5e-3, batch_size=4, seed=0)
    blocks.requires_grad_(False)
    return model, encoder, Judge(model.exact, encoder)


@pytest.mark.parametrize(
    ("prompt", "answers", "match", "right"),
    [
        ("the city is", ["new York"], "exact", True),
        ("the city is", ["new Delhi"], "exact", False),
        ("the city is", ["new Yo"], "exact", False),
        ("the city is", ["new Yo"], "prefix", True),
        ("the city is", ["York"], "exact", False),
        ("the city is", ["York"], "contains", True),
        ("the city is", ["ork"], "contains", False),
        ("the price is", ["30"], "exact", False),
        ("the price is", ["30,000"], "exact", True),
        ("we count", ["30"], "exact", True),
        ("it has", ["8 legs", "eight legs"], "exact", True),
    ],
)
def test_a_completion_is_right_by_its_text_and_its_margin_agrees(taught, prompt, answers, match, right):
    _, encoder, judge = taught
    cases, (answer,) = judge.settle(encoder.cases([entry(prompt, answers=tuple(answers), match=match)]))
    assert (answer.right, answer.margin > 0) == (right, right)
    assert answer.text[:4] == TAUGHT[prompt][:4]
    (again,) = judge.answers(cases)
    assert (again.right, again.margin) == (answer.right, answer.margin)


def test_a_question_goes_to_the_likeliest_choice_by_its_whole_probability(taught):
    model, encoder, judge = taught
    choices = ("eight wings", "eight legs", "two")
    (case,) = encoder.cases([entry("it has", kind="question", choices=choices, answers=("eight wings",))])

    def log_probability(option):
        rows = model.network(torch.tensor([case.prompt + option])).logits[0, len(case.prompt) - 1 : -1].log_softmax(-1)
        return float(rows[range(len(option)), option].sum())

    (answer,) = judge.answers([case])
    assert (answer.text, answer.right) == ("eight legs", False)
    assert answer.margin == pytest.approx(log_probability(case.options[0]) - log_probability(case.options[1]), abs=1e-3)


def test_an_unlabelled_entry_wants_what_the_model_says_until_that_changes(taught):
    model, encoder, judge = taught
    cases, before = judge.settle(encoder.cases([entry("it has"), statement("cats eat fish")]))
    assert all(answer.right for answer in before) and before[0].text.startswith("eight legs")
    ruined = {model.family.module_name(layer): -3 * model.exact.edited_weight(layer) for layer in range(4)}
    with model.exact.with_weights(ruined):
        assert not judge.answers(cases)[0].right


def test_mixed_cases_score_as_they_do_alone(taught):
    _, encoder, judge = taught
    question = entry("it has", kind="question", choices=("two legs", "eight legs", "ice"), answers=("ice",))
    cases = encoder.cases(
        [statement("cats eat " + "big " * 40 + "fish", True), question, entry("it has", answers=("eight",))]
    )
    assert judge.margins(cases) == pytest.approx([judge.margins([case])[0] for case in cases], abs=1e-3)


def test_labels_that_the_model_never_says_stop_the_compile(taught):
    _, encoder, judge = taught
    with pytest.raises(SpecError, match=r"wrong-template .* after 'it has'; its likeliest tokens are ' eight'"):
        judge.check_labels(encoder.cases([entry("it has", kind="statement", framing=Framing("{statement}"))]))


def test_every_accepted_answer_to_a_question_counts(taught):
    _, encoder, judge = taught
    question = entry("it has", kind="question", choices=("two", "ice", "eight legs"), answers=("two", "eight legs"))
    (case,), (answer,) = judge.settle(encoder.cases([question]))
    assert (answer.text, answer.right, case.names) == ("eight legs", True, ("eight legs", "ice"))


def test_a_choice_can_beat_one_that_it_begins_with(taught):
    _, encoder, judge = taught
    question = entry("it has", kind="question", choices=("eight", "eight legs"), answers=("eight legs",))
    assert judge.answers(encoder.cases([question]))[0].right


def test_a_combining_mark_does_not_end_a_word(taught):
    _, encoder, judge = taught
    (case,) = encoder.cases([entry("देश", answers=("भारत",))])
    assert [judge._matches(case, encoder.plain(text)) for text in (" भारत है", " भारतीय है")] == [True, False]
