import numpy as np

from cskspec.analysis import Answer, Count
from cskspec.analysis.explanations import explanation_from
from cskspec.analysis.summaries import labels_of, summarise
from cskspec.knowledge import Mention
from cskspec.questions import Grounding
from cskspec.spec.entry import Span

TEXT = "Where do wombats keep ice creams, Zed?"
MENTIONS = (Mention("keep", Span(17, 21)), Mention("ice cream", Span(22, 32)))
GROUNDING = Grounding(MENTIONS, "ice cream", Span(22, 32), False, "freezer")


def explained(*values):
    return explanation_from(TEXT, GROUNDING, 1, np.array([[-value, value] for value in values]))


def test_important_words_become_concepts_on_each_side():
    found = explained(1.0, 0.1, 2.0, -3.0, 0.0, 0.7, 0.6)
    assert [TEXT[slice(*word.span)] for word in found.words if word.important] == ["Where", "wombats", "creams"]
    assert found.model_concepts == ("where", "wombat", "ice cream")
    assert (found.missed, found.unknown, found.uncovered) == (("keep",), ("wombat",), ("zed",))
    assert (found.overlap, found.hit, found.exact) == (0.5, True, False)


def test_with_nothing_in_favour_no_word_is_important():
    found = explained(0, -1, -1, -1, -1, -1, -1)
    assert (found.model_concepts, found.overlap, found.hit) == ((), 0, False)


def test_a_summary_counts_only_its_members_and_what_is_explained():
    answers = [Answer(0, right, (1.0, 0.0), 0.0) for right in (True, False, False, True)]
    explanations = [explained(1, 0, 1, 0, 0, 0, 0), explained(0, 0, 1, 1, 1, 1, 0), None, explained(*[1] * 7)]
    summary = summarise([0, 1, 2], answers, explanations)
    assert (summary.accuracy, summary.explained, summary.hit_ratio, summary.overlap) == (1 / 3, 2, 0.5, 0.5)
    assert summary.model_concepts[:2] == [Count("wombat", 2), Count("where", 1)]
    assert [each.concept for each in summary.content_concepts] == ["wombat", "keep", "ice cream"]
    assert summary.uncovered == [Count("zed", 2)]


def test_a_cluster_is_named_by_what_sets_it_apart():
    farm, sea = [("person", "cow"), ("person", "cow"), ("person", "barn")], [("person", "fish")] * 2
    assert labels_of([farm, sea]) == [["cow", "barn", "person"], ["fish", "person"]]
    assert labels_of([farm]) == [["person", "cow", "barn"]]
