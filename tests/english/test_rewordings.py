import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cskspec.english import find_roles, rewordings, substitute
from cskspec.spec.entry import Span


def reworded(text, kind="statement"):
    found = rewordings(text, find_roles(text, kind), kind)
    return {wording: {role: wording[start:end] for role, (start, end) in roles.items()} for wording, roles in found}


def test_a_statement_varies_in_number_tense_modal_and_voice():
    found = reworded("Goat chew rope")
    assert {"Goats chew ropes", "A goat can chew a rope", "The goat chewed the rope"} <= set(found)
    assert found["A rope is chewed by a goat"] == {"subject": "rope", "verb": "chewed", "object": "goat"}


def test_only_a_passive_with_an_agent_turns_active():
    assert "Hammers bend nails" in reworded("Nails are bent by hammers")
    found = reworded("Nails are bent with hammers")
    assert found and all("bent with" in wording for wording in found)


@pytest.mark.parametrize("text", ["a sponge can't cut glass", "Snow isn't black.", "Cows don't eat meat"])
def test_negation_is_kept(text):
    found = reworded(text)
    assert found and all(wording.count("not ") == 1 for wording in found)


def test_quantifiers_and_states_are_kept():
    assert set(reworded("Snakes have no legs")) == {"A snake has no legs", "The snake has no legs"}
    assert set(reworded("A whale is a fish")) == {"Whales are fish", "The whale is a fish"}


def test_a_fact_about_a_name_keeps_its_tense():
    verbs = {roles["verb"] for roles in reworded("Shakespeare wrote poems").values()}
    assert verbs == {"wrote", "written"}
    assert "Poems are written by Shakespeare" not in reworded("Shakespeare wrote poems")


@pytest.mark.parametrize(
    ("text", "expected", "subject"),
    [
        ("A spider walks on", "Spiders walk on", "Spiders"),
        ("The capital of France is", "France's capital is", "France"),
        ("What is Peru's currency?", "What is the currency of Peru?", "Peru"),
        ("Milk is kept in the", "In fact, milk is kept in the", "milk"),
        ("Apple was founded by", "In fact, Apple was founded by", "Apple"),
    ],
)
def test_a_prompt_still_leads_to_its_answer(text, expected, subject):
    assert reworded(text, "completion")[expected]["subject"] == subject


def test_other_languages_are_not_reworded():
    roles = {"subject": Span(0, 5), "verb": Span(6, 10), "object": Span(11, 15)}
    assert rewordings("Кошки едят рыбу", roles, "statement") == []


WORDS = "A a the The dog Dogs eats eaten is isn't can not by of 's , ? . Paris Where who I they İ ß 猫 7 with Name"
PHRASES = st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(PHRASES | st.text(max_size=20), st.sampled_from(["statement", "completion", "question"]))
def test_any_text_gives_spans_that_lie_within_it(text, kind):
    roles = find_roles(text, kind)
    swapped = [substitute(text, roles, role, "owl") for role in roles]
    for wording, spans in [(text, roles), *swapped, *rewordings(text, roles, kind)]:
        assert spans.keys() == roles.keys()
        for start, end in spans.values():
            assert 0 <= start < end <= len(wording)
            assert wording[start:end] == wording[start:end].strip()
