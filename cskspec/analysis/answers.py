"""What a model says to a question."""

from dataclasses import dataclass

import numpy as np

from cskspec.analysis.remembering import Array
from cskspec.questions import Question


@dataclass(frozen=True, slots=True)
class Answer:
    choice: int  # the likeliest; the first, in a tie
    right: bool
    probabilities: tuple[float, ...]  # among the choices
    margin: float  # nats by which the best right choice leads the best wrong one


def answer_from(question: Question, scores: Array) -> Answer:
    accepted = np.array([choice in question.answers for choice in question.choices])
    choice, shares = int(scores.argmax()), np.exp(scores - scores.max(), dtype=float)
    margin = float(scores[accepted].max() - scores[~accepted].max())
    return Answer(choice, bool(accepted[choice]), tuple((shares / shares.sum()).tolist()), margin)
