from dataclasses import replace

import pytest
import torch

from cskspec.report.record import Answer
from cskspec.score.baseline import Scored
from cskspec.solve.change import Change
from cskspec.solve.holding import is_evasive
from cskspec.solve.lessons import Lesson, alike_batches, as_neighbours, assess
from tests.support import entry, loaded

pytestmark = pytest.mark.usefixtures("fp32")


def test_goals_and_neighbours_share_a_pass_and_score_as_they_do_alone(gpt2):
    model, encoder = loaded(gpt2)
    prompts = ["the old road is", "a spider walks on", "the river lies in", "the old city is"]
    cases = encoder.cases([entry(prompt, answers=("eight green legs",)) for prompt in prompts])
    held = [Lesson(each.case, base=each.base.flip(1)) for each in as_neighbours(model.fast, encoder, cases[2:])]
    lessons = [held[0], Lesson(cases[0], 0.5), held[1], Lesson(cases[1], 2.0)]
    assert len(alike_batches(lessons, model.fast.budget)) == 1

    together = torch.stack(assess(model.fast, encoder, {}, lessons))
    alone = torch.cat([torch.stack(assess(model.fast, encoder, {}, [lesson])) for lesson in lessons], dim=1)
    assert (together[0] > 0).all()
    torch.testing.assert_close(together, alone, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("taught", "said", "evasive"), [("Paris", "the", True), ("Paris", "Rome", False), ("ice", "the", False)]
)
def test_a_neighbour_is_evasive_if_it_gives_no_name_where_its_edit_does(gpt2, taught, said, evasive):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry("the river lies in", answers=(taught,))])
    assert is_evasive(replace(case, names=(said,))) == evasive


def changes_for(model, layers=(1,)):
    generator, runner = torch.Generator().manual_seed(0), model.fast
    values, keys = (torch.randn(shape, generator=generator) for shape in [(runner.width, 2), (2, runner.key_width())])
    return dict.fromkeys(layers, Change(values, keys.requires_grad_()))


def test_a_lesson_at_the_subject_is_scored_with_the_change_at_those_tokens_alone(gpt2):
    model, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry("the old road lies in", "old road", answers=("green",), match="prefix")])
    changes = changes_for(model, (1, model.fast.depth - 1))  # nothing reads the subject after the top layer
    _, (confined, everywhere) = assess(model.fast, encoder, changes, [Lesson(case, at_subject=True), Lesson(case)])
    assert everywhere == pytest.approx(float(assess(model.fast, encoder, changes, [Lesson(case)])[1]), abs=1e-3)

    def hook(_module, inputs, outputs):
        span = case.spans["subject"]
        outputs[0, span] += inputs[0][0, span] @ changes[1].dense().T.detach()

    tokens = torch.tensor([case.prompt + case.answer[:-1]])
    with torch.no_grad(), model.fast.edited_module(1).register_forward_hook(hook):
        logits = model.network(tokens).logits[0, -len(case.answer) :]
    wanted = torch.tensor(case.answer)[:, None]
    leads = logits.gather(1, wanted)[:, 0] - logits.scatter(1, wanted, -torch.inf).amax(1)
    assert float(confined) == pytest.approx(float(leads.min()), abs=1e-3)
    assert float(confined) != pytest.approx(float(everywhere), abs=1e-2)


def test_a_neighbour_pays_for_reordering_the_taught_answers_and_for_nothing_if_unchanged(gpt2):
    model, encoder = loaded(gpt2)
    (held,) = as_neighbours(model.fast, encoder, encoder.cases([entry("the river lies in", answers=("green",))]))
    one, many = (replace(held, taught=torch.arange(count)) for count in (1, 30))
    assert float(assess(model.fast, encoder, {}, [many])[0]) == pytest.approx(0, abs=1e-5)
    alone, reordered = (assess(model.fast, encoder, changes_for(model), [each])[0].item() for each in (one, many))
    assert reordered > alone > 0


def test_rewordings_are_taught_the_accepted_answer_that_the_model_gives_already(gpt2):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry("he led the United", answers=("Nations", "States"))])
    right, wrong = (Answer(text="States of", right=flag, margin=1) for flag in (True, False))
    assert Scored("fix", case, right, False).taught.answers == ("States", "Nations")
    assert Scored("fix", case, wrong, False).taught.answers == ("Nations", "States")
