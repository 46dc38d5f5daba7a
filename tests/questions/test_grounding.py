import pytest

from cskspec.errors import Location
from cskspec.knowledge import open_knowledge
from cskspec.questions import EXAMPLE_KNOWLEDGE, EXAMPLE_QUESTIONS, ground, read_questions
from cskspec.questions.question import make_question


@pytest.fixture(scope="module")
def knowledge():
    with open_knowledge(EXAMPLE_KNOWLEDGE) as opened:
        yield opened


def ask(prompt, choices, concept=None):
    return make_question({"prompt": prompt, "choices": choices, "answer": choices[0]}, concept, Location("test"))


def test_the_example_is_mostly_connected_over_several_relations(knowledge):
    groundings = [ground(question, knowledge) for question in read_questions(EXAMPLE_QUESTIONS)]
    assert len(groundings) >= 120
    assert all(each.span for each in groundings)
    assert 0.9 < sum(bool(each.routes) for each in groundings) / len(groundings) < 1
    assert len({each.relation for each in groundings}) > 8


def test_routes_lead_to_each_choice_and_the_question_concepts_come_first(knowledge):
    question = ask("Where does a pupil keep cold soup?", ["the fridge", "a big school", "xyzzy"], "soup")
    grounding = ground(question, knowledge)
    assert (grounding.relation, grounding.inferred) == ("AtLocation", False)
    starts = [[route.start for route in routes] for routes in grounding.choice_routes]
    assert starts == [["soup", "cold"], ["pupil"], []]
    assert [[step.tail for step in route.steps] for route in grounding.context_routes] == [["cold", "fridge"]]


def test_two_hops_give_no_key_relation(knowledge):
    grounding = ground(ask("Where is a ladle?", ["kitchen", "moon"], "ladle"), knowledge)
    assert (grounding.relation, len(grounding.routes[0].steps)) == (None, 2)


def test_a_stem_that_names_the_answer_gives_no_route(knowledge):
    assert ground(ask("Which is a fridge?", ["fridge", "moon"]), knowledge).routes == ()


def test_the_inferred_concept_is_the_one_tied_to_the_choices(knowledge):
    grounding = ground(ask("Where would a nurse put coins?", ["purse", "fountain", "hospital"]), knowledge)
    assert (grounding.concept, grounding.span, grounding.inferred) == ("coin", (24, 29), True)


def test_a_statement_ties_its_subject_to_its_object(knowledge):
    statement = make_question({"statement": "Cows live in barns", "label": True}, None, Location("test"))
    grounding = ground(statement, knowledge)
    assert (grounding.concept, grounding.target, grounding.relation) == ("cow", "barn", "AtLocation")


@pytest.mark.parametrize(("text", "concept"), [("Where do people keep ladles?", "ladle"), ("What is it?", None)])
def test_with_no_knowledge_there_is_a_concept_but_no_route(text, concept):
    grounding = ground(ask(text, ["kitchen", "moon"]), None)
    assert (grounding.concept, grounding.relation, grounding.choice_routes) == (concept, None, ((), ()))
