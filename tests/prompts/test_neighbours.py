import re
from itertools import islice

from cskspec.prompts.neighbours import Neighbourhood, meaning
from cskspec.prompts.variants import variants_of
from tests.support import entry, statement

TEXT = "We met Anna Berg, and Oslo was cold. 今天的天气很好"


def around(*edits, variants=()):
    return Neighbourhood(edits, edits, variants, lambda: TEXT)


def texts(neighbours, count=300):
    return [each.text for each in islice(neighbours, count)]


def test_one_entry_has_hundreds_of_neighbours_and_the_gates_are_never_the_solvers():
    neighbourhood = around(statement("Oil extinguishes fire", False))
    held_out = texts(neighbourhood.held_out())
    for seed in range(3):
        given = texts(neighbourhood.for_solver(seed))
        assert len(set(given)) == len(set(held_out)) == 300
        assert {text.casefold() for text in given}.isdisjoint(text.casefold() for text in held_out)


def test_no_neighbour_says_what_an_entry_or_a_variant_says():
    edits = [
        statement("Dogs chase cats", True),
        statement("wolf chased cat", True),
        statement("Cats chase dogs", False),
    ]
    variants = variants_of(edits[0])
    taken = {meaning(each) for each in (*edits, *variants)}
    assert meaning(statement("Wolves chase cats")) in taken
    assert taken.isdisjoint(map(meaning, islice(around(*edits, variants=variants).for_solver(0), 2000)))


def test_a_prompts_neighbours_have_another_subject():
    assert not any("spider" in text for text in texts(around(entry("A spider walks on", "spider", "walks")).held_out()))


def test_text_with_no_roles_has_neighbours_in_its_own_script():
    assert any("的天" in text for text in texts(around(entry("小猫喜欢吃")).for_solver(0)))


def test_the_same_seed_gives_the_same_neighbours():
    edit = statement("Oil extinguishes fire", False)
    assert texts(around(edit).for_solver(1)) == texts(around(edit).for_solver(1)) != texts(around(edit).for_solver(2))


def test_variants_keep_the_label_and_have_synonyms_and_rewordings():
    variants = variants_of(statement("Rocks break windows", True))
    assert {each.label for each in variants} == {True}
    assert "Stones break windows" in texts(variants)
    assert any("broken by" in text for text in texts(variants))


def test_an_entry_with_two_roles_is_not_contradicted_in_another_number():
    edits = [
        entry(text, *roles, kind="statement")
        for text, *roles in [("A penguin flies", "penguin", "flies"), ("Ostriches fly", "Ostriches", "fly")]
    ]
    neighbourhood = around(*edits)
    drawn = texts(neighbourhood.for_solver(0), 600) + texts(neighbourhood.held_out())
    assert {"Penguins fly", "An ostrich flies"}.isdisjoint(drawn)


def test_a_subject_with_an_owner_has_neighbours_with_other_owners():
    assert "The CEO of Oslo is" in [
        text
        for draw in (Neighbourhood.held_out, lambda each: each.for_solver(0))
        for text in texts(draw(around(entry("The CEO of Acme is", "CEO of Acme"))))
    ]


def test_where_answers_follow_their_subjects_neighbours_borrow_only_parts_of_those():
    edits = [entry(f"{name} {rest}", name) for name, rest in [("Anna Berg", "lives in"), ("Ole Lund", "works as")]]
    mixed = [*edits, statement("Dogs chase cats", True)]
    neighbourhood = Neighbourhood(mixed, mixed, (), lambda: TEXT, facts=edits)
    drawn = texts(neighbourhood.for_solver(0)) + texts(neighbourhood.held_out())
    assert "Anna Lund lives in" in drawn
    assert not any(re.fullmatch("(Anna Berg|Ole Lund) (lives in|works as)", text) for text in drawn)
    assert sum(text.startswith("Dogs ") for text in drawn) > 30
