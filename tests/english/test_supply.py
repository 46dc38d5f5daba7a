import pytest

from cskspec.english import common_words, find_roles, lemma, siblings, substitute, synonyms


def test_common_words_are_everyday_lemmas():
    nouns, verbs = common_words("object"), common_words("verb")
    assert len(set(nouns)) == 3000 and len(set(verbs)) == 600
    assert nouns.index("water") < nouns.index("hammer") < nouns.index("chisel")
    assert {"eat", "carry"} <= set(verbs)
    assert not {"dogs", "bastard", "london"} & set(nouns)
    assert not {"ate", "arrive"} & set(verbs)


@pytest.mark.parametrize(
    ("word", "role", "same", "different"),
    [
        ("Cars", "subject", "automobile", "truck"),
        ("dog", "object", "puppy", "wolf"),
        ("eats", "verb", "consume", "drink"),
        ("hurled", "verb", "throw", "kick"),
    ],
)
def test_synonyms_and_siblings_are_kept_apart(word, role, same, different):
    assert same in synonyms(word, role)
    assert different in siblings(word, role)
    assert not {lemma(word, role), *synonyms(word, role)} & set(siblings(word, role))


def test_the_physical_sense_comes_first():
    assert "soak up" in synonyms("absorbs", "verb")[:5]
    assert synonyms("rock", "subject")[0] == "stone"


def test_a_synonym_keeps_the_modifiers():
    assert "red automobile" in synonyms("red cars", "object")


@pytest.mark.parametrize("word", ["Paris", "Marie Curie", "猫", "zzyzzq", ""])
def test_names_and_unknown_words_have_no_relatives(word):
    assert synonyms(word, "subject") == siblings(word, "subject") == []


@pytest.mark.parametrize(
    ("word", "role", "expected"),
    [
        ("Fire hydrants", "subject", "fire hydrant"),
        ("mice", "object", "mouse"),
        ("scissors", "object", "scissors"),
        ("Athens", "object", "Athens"),
        ("soaked up", "verb", "soak up"),
    ],
)
def test_lemma(word, role, expected):
    assert lemma(word, role) == expected


@pytest.mark.parametrize(
    ("text", "role", "word", "expected"),
    [
        ("Dogs chase cats", "subject", "mouse", "[Mice] [chase] [cats]"),
        ("A dog chases a cat.", "subject", "Owls", "An [owl] [chases] a [cat]."),
        ("A dog chases a cat.", "object", "milk", "A [dog] [chases] [milk]."),
        ("A dog chases a cat.", "subject", "Marie Curie", "[Marie Curie] [chases] a [cat]."),
        ("an owl sees mice", "subject", "unicorn", "a [unicorn] [sees] [mice]"),
        ("Soil absorbs oil", "verb", "soak up", "[Soil] [soaks up] [oil]"),
        ("Bread is cut by knives", "verb", "ate", "[Bread] is [eaten] by [knives]"),
        ("a goat chewed rope", "verb", "eat", "a [goat] [ate] [rope]"),
        ("a goat can't chew rope", "verb", "carries", "a [goat] can't [carry] [rope]"),
    ],
)
def test_a_substitute_takes_the_old_words_form(text, role, word, expected):
    changed, roles = substitute(text, find_roles(text, "statement"), role, word)
    for start, end in sorted(roles.values(), reverse=True):
        changed = f"{changed[:start]}[{changed[start:end]}]{changed[end:]}"
    assert changed == expected
