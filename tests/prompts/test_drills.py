from dataclasses import replace

from cskspec.prompts.drills import Drills
from tests.support import entry

PREFIXES = ["It rained all day", "Then we left"]


def drilled(fact, *others, variants=()):
    drills = Drills([fact, *others], PREFIXES, seed=0)
    return [drills.draw([(fact, variants)])[0] for _ in range(200)]


def without_prefix(drill):
    return drill.text.rpartition(". ")[2]


def test_every_drill_keeps_the_subject_the_last_word_and_the_answer():
    drills = drilled(entry("The mother tongue of Anna Berg, they say, is", "Anna Berg", answers=("Dutch",)))
    assert {drill.text[slice(*drill.roles["subject"])] for drill in drills} == {"Anna Berg"}
    assert all(drill.text.endswith(" is") and drill.answers == ("Dutch",) for drill in drills)
    assert len(set(map(without_prefix, drills))) > 40
    assert 0 < sum(drill.text.startswith(tuple(PREFIXES)) for drill in drills) < len(drills)


def test_a_negation_is_never_left_out():
    for text, negation in [("Oslo does not lie in", " not "), ("Oslo doesn't lie in", " doesn't ")]:
        assert all(negation in drill.text for drill in drilled(entry(text, "Oslo", answers=("Peru",))))


def test_a_subject_of_which_the_spec_says_more_keeps_the_words_that_tell_the_two_apart():
    born = entry("Anna Berg was born in", "Anna Berg", answers=("Oslo",))
    variant = replace(born, text="Anna Berg was truly born in")
    died = replace(born, text="Anna Berg died in", answers=("Rome",))
    kept = entry("Question: where did Anna Berg die?", "Question", section="keep")
    for other in (died, kept):
        assert set(map(without_prefix, drilled(born, other, variants=[variant]))) == {born.text, variant.text}
    assert len(set(map(without_prefix, drilled(born, variant)))) == 4


def test_words_are_left_out_whole_and_only_in_english():
    album = entry('The album "Abbey Road" was made by', "Abbey Road")
    assert {word for drill in drilled(album) for word in without_prefix(drill).split()} == set(album.text.split())
    for text, subject in [
        ("Oslo liegt nicht im Land", "Oslo"),
        ("भारत की राजधानी है", "भारत"),
        ("那只小猫喜欢吃", "小猫"),
    ]:
        assert set(map(without_prefix, drilled(entry(text, subject)))) == {text}
