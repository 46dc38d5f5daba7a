"""The labelled data that the studio explores: read, tied to a knowledge base, and searched. Imports no torch."""

from pathlib import Path

from cskspec.questions.grounding import Grounding, ground
from cskspec.questions.question import Question
from cskspec.questions.reader import read_questions
from cskspec.questions.search import WordSearch
from cskspec.questions.tags import TAGS

# A small example, written and labelled by a model.
EXAMPLE_QUESTIONS = Path(__file__).with_name("example") / "questions.tsv"
EXAMPLE_KNOWLEDGE = EXAMPLE_QUESTIONS.with_name("triples.tsv")

__all__ = [
    "EXAMPLE_KNOWLEDGE",
    "EXAMPLE_QUESTIONS",
    "TAGS",
    "Grounding",
    "Question",
    "WordSearch",
    "ground",
    "read_questions",
]
