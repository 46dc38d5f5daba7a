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


def test_a_subject_with_two_entries_keeps_the_words_that_tell_them_apart():
    born, died = (entry(f"Anna Berg {verb} in", "Anna Berg") for verb in ("was born", "died"))
    variant = entry("In fact, Anna Berg was born in", "Anna Berg")
    assert set(map(without_prefix, drilled(born, died, variants=[variant]))) == {born.text, variant.text}


def test_a_subject_inside_a_word_of_an_unspaced_script_is_still_found():
    assert {drill.text[slice(*drill.roles["subject"])] for drill in drilled(entry("那只小猫喜欢吃", "小猫"))} == {
        "小猫"
    }
