from dataclasses import replace

import pytest
import torch

from cskspec.report.record import Answer
from cskspec.score.baseline import Scored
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


def test_rewordings_are_taught_the_accepted_answer_that_the_model_gives_already(gpt2):
    _, encoder = loaded(gpt2)
    (case,) = encoder.cases([entry("he led the United", answers=("Nations", "States"))])
    right, wrong = (Answer(text="States of", right=flag, margin=1) for flag in (True, False))
    assert Scored("fix", case, right, False).taught.answers == ("States", "Nations")
    assert Scored("fix", case, wrong, False).taught.answers == ("Nations", "States")
