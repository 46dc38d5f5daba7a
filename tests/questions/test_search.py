import pytest

from cskspec.errors import Location
from cskspec.questions import WordSearch
from cskspec.questions.question import make_question

TEXTS = [
    "Many dogs watched two movies.",
    "How many are red?",
    "Why do they water many plants?",
    "Is the watch in water?",
]


@pytest.fixture(scope="module")
def search():
    rows = ({"prompt": text, "choices": ["yes", f"hat {at}"], "answer": "yes"} for at, text in enumerate(TEXTS))
    return WordSearch([make_question(row, None, Location("test")) for row in rows])


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Movie", [0]),
        ("many NOUN", [0, 2]),
        ("many NOUN, water", [2]),
        ("they VERB", [2]),
        ("the NOUN ADP NOUN", [3]),
        ("watch * movie", [0]),
        ("hats 1", [1]),
        ("yes hat", []),
        ("dog many", []),
        ("(?", [0, 1, 2, 3]),
    ],
)
def test_queries(search, query, found):
    assert search.find(query) == found


def test_choices_can_be_left_out(search):
    assert search.find("hat", choices=False) == []


def test_spans_mark_the_match_in_the_text(search):
    assert [TEXTS[0][slice(*span)] for span in search.spans("many NOUN, movie, hat", 0)] == ["Many dogs", "movies"]
